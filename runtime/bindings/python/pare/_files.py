"""Where the wheel has what `cmake --install` gives."""

import pathlib

_PREFIX = pathlib.Path(__file__).resolve().parent

TOOL: str = str(_PREFIX / "bin/pare")
RUNTIME: str = str(_PREFIX / "lib/libpare_runtime.so")
DELEGATE: str = str(_PREFIX / "lib/libpare_delegate.so")
