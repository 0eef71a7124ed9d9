# shellcheck shell=bash
# Sourced by each script here. Leaves it at the repository's root with uv on PATH, a cache
# outside the checkout, and a scratch folder that goes when the script ends.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The form of uv.lock depends on the version of uv.
uv_version=0.14.0
cache=${XDG_CACHE_HOME:-$HOME/.cache}/runably-ci
scratch=$(mktemp -d)
mkdir -p "$cache"

# Many tests start Python afresh, which takes several times as long with no cached bytecode.
unset PYTHONDONTWRITEBYTECODE

# Stops the script's background jobs, however the script ends.
clean_up() {
  local job
  for job in $(jobs -pr); do kill "$job" || true; done
  wait
  rm -rf "$scratch"
}
trap clean_up EXIT

step() { printf '\n== %s\n' "$*"; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# once FOLDER COMMAND...: has COMMAND fill FOLDER, unless an earlier run finished doing so.
once() {
  local folder=$1
  shift
  [[ -e $folder/.complete ]] && return
  rm -rf "$folder"
  "$@"
  touch "$folder/.complete"
}

# from_conda_forge SPEC: puts the programs of one package at the front of PATH.
from_conda_forge() {
  local folder=$cache/${1//[^a-z0-9.]/-}
  command -v micromamba >/dev/null || die "micromamba is needed to install $1."
  once "$folder" micromamba create --quiet --yes --prefix "$folder" \
    --override-channels --channel conda-forge "$1"
  PATH=$folder/bin:$PATH
}

if [[ $(uv --version 2>/dev/null) != "uv $uv_version"* ]]; then
  once "$cache/uv-$uv_version" \
    python3 -m pip install --quiet --target "$cache/uv-$uv_version" "uv==$uv_version"
  PATH=$cache/uv-$uv_version/bin:$PATH
fi
