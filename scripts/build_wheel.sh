#!/usr/bin/env bash
# Builds a manylinux wheel with the GPU kernels and both families of MPI, and tests it away from the
# checkout. It is left in the folder that is given, or in dist/, only if it passes. Needs no GPU,
# CUDA toolkit or MPI. PYTHON names the interpreter that it is for.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
destination=$(realpath --canonicalize-missing "${1:-$checkout/dist}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# environment NAME PACKAGE... makes $scratch/NAME.
environment() {
  "${PYTHON:-python3}" -m venv "$scratch/$1"
  "$scratch/$1/bin/pip" install --quiet "${@:2}"
}

# An environment can hold only one MPI.
environment mpich mpich
environment openmpi openmpi
environment tools auditwheel patchelf
cd "$scratch"
unset PYTHONPATH MPI4PY_LIBMPI

echo "Building. This takes several minutes."
SIMULATOR_CUDA=ON SIMULATOR_MPI=ON MPICC=$scratch/openmpi/bin/mpicc \
  tools/bin/pip wheel --quiet --no-deps --wheel-dir plain "$checkout"
PATH=$scratch/tools/bin:$PATH auditwheel repair --wheel-dir repaired plain/*.whl
tools/bin/auditwheel show repaired/*.whl

# Open MPI's settings for root in a container with few cores, which MPICH ignores.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
for mpi in mpich openmpi; do
  echo "Testing with $mpi."
  python=$scratch/$mpi/bin/python
  "$python" -m pip install --quiet repaired/*.whl pytest scipy
  "$python" -c 'import simulator.build_facts as b; b.load_extension("_cuda")'
  timeout 300 "$mpi/bin/mpirun" -np 2 "$python" -m simulator doctor --require mpi
  timeout 900 "$mpi/bin/mpirun" -np 2 "$python" -m simulator.mpitests -q --color=no
done

mkdir -p "$destination"
cp --verbose repaired/*.whl "$destination"
