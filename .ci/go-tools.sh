# shellcheck shell=bash
# Sourced after lib.sh. The Go client needs nothing but the toolchain.

command -v go >/dev/null || from_conda_forge go=1.26
