# shellcheck shell=bash
# Sourced after lib.sh. Puts the language servers that the tests drive at the front of PATH.

lsp_tools() {
  local ty=1.5.0 typescript=7.1.2
  local folder=${cache:?source lib.sh first}/ty-$ty
  once "$folder" uv pip install --quiet --target "$folder" "ty==$ty"
  PATH=$folder/bin:$PATH

  command -v npm >/dev/null || from_conda_forge nodejs=20
  folder=$cache/typescript-$typescript
  once "$folder" npm install --silent --no-audit --no-fund --ignore-scripts \
    --prefix "$folder" "typescript@$typescript"
  PATH=$folder/node_modules/.bin:$PATH
}
lsp_tools
