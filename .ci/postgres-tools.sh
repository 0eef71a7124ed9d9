# shellcheck shell=bash
# Sourced after lib.sh. Installs the PostgreSQL server and PgBouncer, which the tests start.
# It is Debian's, since a server that root starts runs as nobody, who cannot read root's cache.

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null && ! command -v initdb >/dev/null; then
  apt-get update --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends postgresql
fi

if [ ! -x /usr/sbin/pgbouncer ] && ! command -v pgbouncer >/dev/null; then
  apt-get update --quiet
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends pgbouncer
fi
