"""A copy of the installed package that a test may damage, and processes that import it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import simulator
from simulator.build_facts import build_facts

# An editable install would otherwise lead every import back to the checkout.
STARTUP = """
import sys
sys.meta_path[:] = [one for one in sys.meta_path if "ScikitBuild" not in type(one).__name__]
"""


class PackageCopy:
    def __init__(self, root):
        self.root, self.folder = root, root / "simulator"
        self.env = {"PYTHONPATH": os.pathsep.join([str(root), os.environ.get("PYTHONPATH", "")])}
        for source in {Path(simulator.__file__).parent, build_facts().folder}:
            shutil.copytree(source, self.folder, copy_function=os.symlink, dirs_exist_ok=True)
        self.run_at_startup("")

    def extension(self, name):
        [path] = self.folder.glob(f"{name}.*.so")
        return path

    def replace(self, path, content):
        """Its files are links to the real ones, which must not be written through."""
        path.unlink()
        path.write_bytes(content)

    def make_stale(self, name):
        stamp, path = build_facts().stamp.encode(), self.extension(name)
        self.replace(path, path.read_bytes().replace(stamp, b"0" * len(stamp)))

    def change_facts(self, **changes):
        record = self.folder / "_build_facts.json"
        self.replace(record, json.dumps(json.loads(record.read_bytes()) | changes).encode())

    def run_at_startup(self, code):
        (self.root / "sitecustomize.py").write_text(STARTUP + code)

    def python(self, *arguments, **env):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | self.env | env,
            capture_output=True,
            text=True,
            timeout=120,
        )
