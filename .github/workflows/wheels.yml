name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - .github/workflows/wheels.yml
      - CMakeLists.txt
      - cmake/**
      - pyproject.toml
      - scripts/build_wheel.sh
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    name: ${{ matrix.python }} on ${{ matrix.processor }}
    runs-on: ${{ matrix.processor == 'aarch64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        processor: [x86_64, aarch64]
        python: [cp311, cp312, cp313]
    # Its glibc is that of RHEL 8, which many clusters run.
    container:
      image: quay.io/pypa/manylinux_2_28_${{ matrix.processor }}
      # Ranks talk through /dev/shm, of which a container gets only 64 MB.
      options: --shm-size=2g
    steps:
      - uses: actions/checkout@v5
      - name: Build and test the wheel
        env:
          PYTHON: /opt/python/${{ matrix.python }}-${{ matrix.python }}/bin/python
        run: scripts/build_wheel.sh dist
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.python }}-${{ matrix.processor }}
          path: dist/*.whl
          if-no-files-found: error
