# shellcheck shell=bash
# Sourced after lib.sh. The official clients of the AI SDK and AG-UI, and the Node.js that they
# need, which stays off PATH so that our own client is still tested on the oldest that it supports.

install_web_clients() (
  from_conda_forge nodejs=24
  npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$1" \
    ai@7.1.21 @ai-sdk/react@4.0.192 @ag-ui/client@1.0.5
  ln -s "$(command -v node)" "$1/node"
)

# shellcheck disable=SC2154 # lib.sh sets it.
export RUNABLY_TEST_WEB_CLIENTS=$cache/web-clients-7.1.21-1.0.5
once "$RUNABLY_TEST_WEB_CLIENTS" install_web_clients "$RUNABLY_TEST_WEB_CLIENTS"
