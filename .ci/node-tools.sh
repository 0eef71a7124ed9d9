# shellcheck shell=bash
# Sourced after lib.sh. The Node.js client brings the rest of its tools from its own lock file.

command -v npm >/dev/null || from_conda_forge nodejs=20
