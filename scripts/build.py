"""Call the build back end in this Python, for environment.sh. pip cannot keep an editable wheel.

build.py tools                              installs what the back end needs
build.py wheel|editable OUTPUT BUILD_DIR    leaves that kind of wheel in OUTPUT
"""

import subprocess
import sys
import tomllib
from pathlib import Path

sys.path.insert(0, "cmake")


def install(requirements: list[str]) -> None:
    if requirements:
        subprocess.check_call([sys.executable, "-m", "pip", "install", "--quiet", *requirements])


def install_tools() -> None:
    install(tomllib.loads(Path("pyproject.toml").read_text())["build-system"]["requires"])
    import build_backend

    install(build_backend.get_requires_for_build_wheel())


def build(kind: str, output: str, build_dir: str) -> None:
    import build_backend

    getattr(build_backend, f"build_{kind}")(output, {"build-dir": build_dir})


if __name__ == "__main__":
    if sys.argv[1:] == ["tools"]:
        install_tools()
    else:
        build(*sys.argv[1:])
