# shellcheck shell=bash
# Sourced after lib.sh. Puts Debian's Chromium on PATH, for the tests of the command's pages.

if ! command -v chromium >/dev/null; then
  [[ $EUID == 0 ]] || die "The browser tests need chromium. Install it, and put it on PATH."
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    chromium fonts-dejavu-core >/dev/null
fi
