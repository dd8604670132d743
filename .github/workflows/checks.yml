name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: Build, lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: "3.11"
      # Root installs Open MPI and makes network namespaces. The build takes nvcc from PyPI.
      - name: Run .ci/run
        env:
          PYTHON: ${{ steps.python.outputs.python-path }}
          # PyPI's PyTorch would bring several gigabytes of CUDA libraries.
          PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/
        run: |
          sudo git config --global --add safe.directory "$PWD"
          sudo --preserve-env=PYTHON,PIP_FIND_LINKS .ci/run

  extras:
    name: Resolve the extras
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - run: pipx install uv
      - run: scripts/check_extras.sh

  workflows:
    name: Lint the workflows
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v5
      - uses: docker://rhysd/actionlint:1.7.12
