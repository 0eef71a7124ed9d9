# shellcheck shell=bash
# Sourced after lib.sh. Installs the PostgreSQL server, which the tests start for themselves.
# It is Debian's, since a server that root starts runs as nobody, who cannot read root's cache.

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && ! command -v initdb >/dev/null; then
  apt-get update --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends postgresql
fi
