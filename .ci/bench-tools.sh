# shellcheck shell=bash
# Sourced after lib.sh. The benchmark of `search` compares it with ripgrep.

from_conda_forge ripgrep=15
