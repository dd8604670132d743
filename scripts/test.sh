#!/usr/bin/env bash
# Sets everything up in .venv, then runs tests/, and mpitests/ on 2 ranks. Arguments go to the first.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
set_up mpich,test

# Many tests provoke warnings. They are still counted, and pytest by itself lists them.
python -m pytest --disable-warnings "$@"
mpirun -np 2 python -m pytest mpitests/
