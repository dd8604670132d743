# The set-up that example.sh and test.sh share. Source it; all that it makes is in .venv and build/.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

enter_venv() {
  if [ ! -f .venv/bin/activate ]; then
    "${PYTHON:-python3}" -c 'import sys
if sys.version_info < (3, 11):
    sys.exit("Python 3.11 or later is needed. Name one in PYTHON, as in PYTHON=python3.12.")'
    "${PYTHON:-python3}" -m venv .venv
  fi
  source .venv/bin/activate
}

# Does nothing if the sources and the settings are those of the last build.
build_wheel() {
  local inputs
  inputs=$(
    echo "${SIMULATOR_CUDA:-},${SIMULATOR_MPI:-},${CUDAARCHS:-},${CUDACXX:-},${MPICC:-},${CXX:-}"
    command -v nvcc || true
    find pyproject.toml CMakeLists.txt cmake cpp src mpitests -type f -not -name '*.pyc' \
      -exec cksum {} + | LC_ALL=C sort
  )
  if [ "$inputs" != "$(cat .venv/wheel/inputs 2>/dev/null)" ]; then
    echo "Building the simulator into .venv. This takes a few minutes." >&2
    rm -rf .venv/wheel build/wheel
    # The tests' stand-in for CUDA reuses objects from the build folder.
    python -m pip wheel --quiet --no-deps --config-settings build-dir=build/wheel \
      --wheel-dir .venv/wheel .
    python -m pip install --quiet --no-deps --force-reinstall .venv/wheel/*.whl
    echo "$inputs" >.venv/wheel/inputs
  fi
}

# set_up EXTRAS leaves the checkout installed in .venv with those extras, and .venv active.
set_up() {
  local extras=$1 cuda
  enter_venv
  build_wheel
  # CuPy is a large download, and of use only with both the CUDA kernels and a GPU.
  cuda=$(python -c 'import simulator.build_facts as b; print(b.build_facts().cuda_version)')
  if [ -n "$cuda" ] && nvidia-smi -L >/dev/null 2>&1; then
    extras+=",cuda${cuda%%.*}"
  fi
  python -m pip install --quiet "$(echo .venv/wheel/*.whl)[$extras]"
}
