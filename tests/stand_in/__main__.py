"""`python -m tests.stand_in COMMAND...` runs pytest, mpirun or the like on stand-in GPUs."""

import os
import sys

from tests.stand_in.build import environment

os.execvpe(sys.argv[1], sys.argv[1:], os.environ | environment())
