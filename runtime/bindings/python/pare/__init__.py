"""Converts, prunes, quantizes, verifies and runs TensorFlow Lite models, with no TensorFlow.

`Interpreter` takes the place of LiteRT's. `DELEGATE` is the path that LiteRT's `load_delegate`
takes, to run Pare's kernels in LiteRT's own interpreter.
"""

from ._commands import Result, compress, convert, prune, quantize, verify
from ._files import DELEGATE
from ._interpreter import Interpreter, OpResolverType, SignatureRunner
from ._native import version as _version
from ._tool import CheckFailed, Error

__version__: str = _version()

__all__ = [
    "DELEGATE",
    "CheckFailed",
    "Error",
    "Interpreter",
    "OpResolverType",
    "Result",
    "SignatureRunner",
    "compress",
    "convert",
    "prune",
    "quantize",
    "verify",
]
