#!/usr/bin/env bash
# Cross-compiles the planner and the CPU kernels for 64-bit Arm, and tests them against NumPy and
# Qiskit in an emulated Python. Arguments replace the tests to run. Needs Debian, with
# g++-aarch64-linux-gnu and qemu-user. All that it makes is in build/arm.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/arm
root=$work/root site=$work/site python=$work/python

for program in aarch64-linux-gnu-g++ qemu-aarch64; do
  if ! command -v $program >/dev/null; then
    echo "error: $program was not found. Run: apt install g++-aarch64-linux-gnu qemu-user" >&2
    exit 1
  fi
done

# Unpacks Arm's packages into $root. This apt has its own state, so it changes nothing else.
fetch_python() {
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$work/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$work/apt"
    -o Debug::NoLocking=true)
  mkdir -p "$work"/apt/{lists,archives}/partial "$root/usr/lib"
  ln -sfn usr/lib "$root/lib"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libgomp1 \
    libstdc++6
  for package in "$work"/apt/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
  done
  # Neoverse N1 has NEON, which the kernels use. With SVE too, NumPy would take far longer.
  printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L "%s" "%s" "$@"\n' \
    "$root" "$root/usr/bin/python3" >"$python"
  chmod +x "$python"
}

[ -x "$python" ] || fetch_python
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
"${PYTHON:-python3}" -m venv "$work/tools"
PATH=$work/tools/bin:$PATH
pip install --quiet cmake ninja pybind11 uv
uv pip install --quiet --target "$site" --python-platform aarch64-manylinux_2_28 \
  --python-version "$version" -r pyproject.toml pytest pytest-timeout qiskit qiskit-aer

cmake -S . -B "$work/cmake" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS="-idirafter $root/usr/include" \
  -DPython_EXECUTABLE="$python" -DPython_INCLUDE_DIR="$root/usr/include/python$version" \
  -Dpybind11_DIR="$(pybind11-config --cmakedir)" -DSIMULATOR_CUDA=OFF -DSIMULATOR_MPI=OFF
cmake --build "$work/cmake" --parallel "$(nproc)"
rm -rf "$site/simulator"
cp -r src/simulator "$site"
cmake --install "$work/cmake" --prefix "$site"

# The emulated Python cannot start mpirun, which one of these tests needs.
[ $# -gt 0 ] || set -- tests/engine/test_{passes,readout,rotations}.py -k "not stages_splits"
PYTHONPATH=$site "$python" -m pytest -q -p no:cacheprovider "$@"
