#!/usr/bin/env bash
# Sets everything up in .venv, then runs an example on 2 ranks. Arguments go to `simulator run`.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
set_up mpich

mpirun -np 2 python -m simulator run examples/ghz.qasm "$@"
