# shellcheck shell=bash
# Sourced after lib.sh. Fetches the code index's default model, for the tests that rank with it.

# shellcheck disable=SC2154 # lib.sh sets `cache`.
fetch_index_model() {
  local name=Xenova/all-MiniLM-L6-v2 revision=751bff37182d3f1213fa05d7196b954e230abad9
  export RUNABLY_TEST_INDEX_MODEL=$cache/index-model-$revision
  HF_HUB_DISABLE_TELEMETRY=1 once "$RUNABLY_TEST_INDEX_MODEL" \
    uv run hf download --quiet --revision "$revision" --local-dir "$RUNABLY_TEST_INDEX_MODEL" \
    "$name" tokenizer.json onnx/model_quantized.onnx
}

fetch_index_model
