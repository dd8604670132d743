"""Has this process import the stand-in's build of `simulator._cuda`."""

import importlib.util
import os
import sys


class StandInFinder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "simulator._cuda":
            return None
        # The module's calls to CUDA are bound to this library.
        import stand_in_driver  # noqa: F401

        module = os.path.join(os.environ["STAND_IN_BUILD"], "module.so")
        return importlib.util.spec_from_file_location(name, module)


sys.meta_path.insert(0, StandInFinder)
