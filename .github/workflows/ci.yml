name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/lint

  # The provider recordings and the local model's files are not in the repository, so the tests
  # that need them skip here. Coverage is therefore shown, and its gate is left to .ci/run.
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          version: "0.14.x"
          python-version: ${{ matrix.python }}
      - run: uv run coverage run -m pytest
      - run: uv run coverage combine --quiet && uv run coverage report --fail-under=0
      - run: .ci/check-installs
