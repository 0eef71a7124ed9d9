# shellcheck shell=bash
# Sourced after lib.sh. The manual pipes JSON through jq.

command -v jq >/dev/null || from_conda_forge jq=1.8
