"""Puts the tool and its libraries in the wheel, with all that they need from Debian's packages."""

import os
import pathlib
import platform
import shutil
import subprocess
import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = pathlib.Path(__file__).resolve().parents[1]
STAGE = ROOT / "build/wheel"
# The wheel needs this machine's C library, or a later one.
PLATFORM = f"manylinux_{platform.libc_ver()[1].replace('.', '_')}_{platform.machine()}"
# The first two are what `import pare` loads. A wheel cannot hold links, so they go as files.
CONTENTS = ["lib/libpare_runtime.so", "lib/libpare_delegate.so", "bin/pare", "lib/pare/hexagon"]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], cwd=ROOT, check=True)


def build() -> None:
    """In the README's build folder, so that a checkout that is built already is not built again."""
    try:
        run("cmake", "--preset", "release", "--log-level=WARNING")
    except (FileNotFoundError, subprocess.CalledProcessError):
        sys.exit(
            "Building Pare needs the Debian packages that scripts/setup.sh lists. "
            "scripts/demo.sh installs them. A wheel that was built elsewhere needs none."
        )
    run("cmake", "--build", "build", "--parallel", os.cpu_count(), "--target", "pare_product")


class WheelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("Pare cannot be installed with -e, since its package holds built files.")
        build()
        shutil.rmtree(STAGE, ignore_errors=True)
        run("cmake", "--install", "build", "--prefix", STAGE / "files", "--strip")
        build_data.update(pure_python=False, tag=f"py3-none-{PLATFORM}")
        for name in CONTENTS:
            build_data["force_include"][str((STAGE / "files" / name).resolve())] = f"pare/{name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        repair = ["auditwheel", "repair", "--plat", PLATFORM, "--only-plat"]
        run(sys.executable, "-m", *repair, "--wheel-dir", STAGE / "repaired", artifact_path)
        (repaired,) = (STAGE / "repaired").glob("*.whl")
        shutil.move(repaired, artifact_path)
