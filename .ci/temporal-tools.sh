# shellcheck shell=bash
# Sourced after lib.sh. Puts Temporal's development server at the front of PATH.

from_conda_forge temporalio-cli=1.7.0
