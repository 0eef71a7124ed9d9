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
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - run: .ci/lint

  docs:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/docs site
      - uses: actions/upload-artifact@v4
        with:
          name: manual
          path: site
          include-hidden-files: true
          if-no-files-found: error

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
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      # The runner's image has PostgreSQL, Node.js and Go.
      - name: Test, with Temporal and .NET
        run: |
          source .ci/lib.sh
          source .ci/temporal-tools.sh
          source .ci/dotnet-tools.sh
          uv run coverage run -m pytest --slow
      - run: uv run coverage combine --quiet && uv run coverage report --fail-under=0
      - run: .ci/check-installs
