"""What the wheel holds, and what it needs from the system."""

import os
import pathlib
import re
import subprocess
import sys

import pare
from harness import PARE, ROOT

PACKAGE = pathlib.Path(pare.__file__).parent
# Every manylinux system has these.
SYSTEM = r"ld-linux|libc\.|libm\.|libmvec\.|libgcc_s\.|libstdc\+\+\.|libz\.|libdl\.|libpthread\."


def printed(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options).stdout


def test_it_is_installed_outside_the_checkout_and_is_small():
    assert ROOT not in PACKAGE.parents
    assert pathlib.Path(os.environ["PARE_WHEEL"]).stat().st_size < 30_000_000
    assert pare.__version__ in printed(PARE, "--version").split()


def test_it_needs_no_system_package():
    files = [PACKAGE / "bin/pare", pare.DELEGATE, PACKAGE / "lib/libpare_runtime.so"]
    needed = re.findall(r"(\S+) => (\S+)", printed("ldd", *files))
    outside = {name for name, path in needed if not path.startswith(str(PACKAGE.parent))}
    assert "libc.so.6" in outside
    assert {name for name in outside if not re.match(SYSTEM, name)} == set()


def test_it_imports_neither_tensorflow_nor_litert():
    modules = printed(sys.executable, "-c", "import pare, sys; print(*sys.modules)").split()
    assert "pare" in modules
    assert not {"tensorflow", "keras", "ai_edge_litert"} & set(modules)


def test_a_type_checker_sees_its_types(tmp_path):
    (tmp_path / "app.py").write_text("import pare\npare.quantize('m.tflite', type='int9')\n")
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    complaints = printed(sys.executable, "-m", "mypy", "app.py", cwd=tmp_path, env=environment)
    assert re.findall(r"\[([a-z-]+)\]$", complaints, re.MULTILINE) == ["arg-type"]
