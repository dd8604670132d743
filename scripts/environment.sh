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

# build KIND leaves a "wheel" or an "editable" one in .venv/KIND. Both compile in build/cmake, and
# only what has changed. So the tools are in a venv that lasts: pip's would move with each build.
build() {
  local kind=$1 settings
  settings=$(build_settings)
  if [ "$settings" != "$(cat build/cmake/settings 2>/dev/null)" ] || [ ! -d .venv/tools ]; then
    echo "Building the simulator into .venv. This takes a few minutes." >&2
    rm -rf build/cmake .venv/tools
    python -m venv .venv/tools
    PATH=$PWD/.venv/tools/bin:$PATH python scripts/build.py tools
    mkdir -p build/cmake
    echo "$settings" >build/cmake/settings
  fi
  # The tests' stand-in for CUDA needs the objects of the installed build, and this replaces them.
  rm -rf ".venv/$kind" .venv/editable
  PATH=$PWD/.venv/tools/bin:$PATH python scripts/build.py "$kind" ".venv/$kind" build/cmake \
    >build/cmake/log 2>&1 || { cat build/cmake/log >&2 && return 1; }
}

# What CMake would keep from an earlier build, and what the tools depend on.
build_settings() {
  echo "$PWD"
  echo "${SIMULATOR_CUDA:-},${SIMULATOR_MPI:-},${CUDAARCHS:-},${CUDACXX:-},${MPICC:-},${CXX:-}"
  command -v nvcc || true
  sed -n '/^\[build-system\]/,/^$/p' pyproject.toml
  cksum CMakeLists.txt cmake/*.*
}

# The install reads the Python files from the checkout, and keeps only a list of their names.
install_editable() {
  local inputs
  inputs=$(
    build_settings
    find pyproject.toml cpp -type f -exec cksum {} + | LC_ALL=C sort
    find src mpitests -name '*.py' | LC_ALL=C sort
  )
  if [ "$inputs" != "$(cat .venv/editable/inputs 2>/dev/null)" ]; then
    build editable
    python -m pip install --quiet --no-deps --force-reinstall .venv/editable/*.whl
    echo "$inputs" >.venv/editable/inputs
  fi
}

# set_up EXTRAS leaves the checkout installed in .venv with those extras, and .venv active.
set_up() {
  local extras=$1 cuda
  enter_venv
  install_editable
  # CuPy is a large download, and of use only with both the CUDA kernels and a GPU.
  cuda=$(python -c 'import simulator.build_facts as b; print(b.build_facts().cuda_version)')
  if [ -n "$cuda" ] && nvidia-smi -L >/dev/null 2>&1; then
    extras+=",cuda${cuda%%.*}"
  fi
  python -m pip install --quiet "$(echo .venv/editable/*.whl)[$extras]"
}
