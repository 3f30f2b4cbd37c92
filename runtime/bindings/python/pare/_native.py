"""<pare/c_api.h> through ctypes, which releases the interpreter lock during each call."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int32, c_size_t, c_void_p
from typing import Any

from ._files import RUNTIME

Sizes = tuple[int, ...]


class Shape(ctypes.Structure):
    _fields_ = (("dims", POINTER(c_int32)), ("rank", c_size_t))

    def sizes(self) -> Sizes:
        return tuple(self.dims[: self.rank])


class Quantization(ctypes.Structure):
    _fields_ = (
        ("scales", POINTER(ctypes.c_float)),
        ("zero_points", POINTER(ctypes.c_int64)),
        ("count", c_size_t),
        ("axis", c_int32),
    )


class String(ctypes.Structure):
    _fields_ = (("bytes", c_void_p), ("size", c_size_t))


class End(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_size_t))


class Entry(ctypes.Structure):
    _fields_ = (
        ("graph", c_size_t),
        ("inputs", POINTER(End)),
        ("input_count", c_size_t),
        ("outputs", POINTER(End)),
        ("output_count", c_size_t),
    )


_library = ctypes.CDLL(RUNTIME)
_library.pare_last_error.restype = c_char_p


def _reader(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library, f"pare_{name}")
    function.restype, function.argtypes = result, arguments
    return function


def _checked(name: str, result: Any, *arguments: Any, error: type[Exception] = ValueError) -> Any:
    """`result` is c_int for a status, and c_void_p for a handle."""

    def check(returned: Any, *_: Any) -> Any:
        if returned != 0 if result is c_int else returned is None:
            raise error(text(_library.pare_last_error()))
        return returned

    function = _reader(name, result, *arguments)
    function.errcheck = check
    return function


def text(encoded: bytes) -> str:
    return encoded.decode(errors="replace")


def version() -> str:
    return text(_reader("version", c_char_p)())


def shapes_of(all_sizes: Sequence[Sizes]) -> tuple[Any, int]:
    """The two arguments that pass a list of shapes."""
    shapes = [Shape((c_int32 * len(sizes))(*sizes), len(sizes)) for sizes in all_sizes]
    return (Shape * len(shapes))(*shapes), len(shapes)


_HANDLE = c_void_p
_SHAPES = (POINTER(Shape), c_size_t)

model_from_file = _checked("model_from_file", _HANDLE, c_char_p)
model_from_memory = _checked("model_from_memory", _HANDLE, c_char_p, c_size_t)
model_free = _reader("model_free", None, _HANDLE)
model_signature_count = _reader("model_signature_count", c_size_t, _HANDLE)
model_signature_key = _reader("model_signature_key", c_char_p, _HANDLE, c_size_t)
model_entry = _checked("model_entry", c_int, _HANDLE, c_char_p, POINTER(Entry))
model_graph_count = _reader("model_graph_count", c_size_t, _HANDLE)
model_tensor_count = _reader("model_tensor_count", c_size_t, _HANDLE, c_size_t)
model_tensor = _checked("model_tensor", _HANDLE, _HANDLE, c_size_t, c_size_t)

options_create = _checked("options_create", _HANDLE)
options_free = _reader("options_free", None, _HANDLE)
options_set_backend = _checked("options_set_backend", c_int, _HANDLE, c_char_p)
options_set_threads = _checked("options_set_threads", c_int, _HANDLE, c_int)
options_set_input_shapes = _checked("options_set_input_shapes", c_int, _HANDLE, *_SHAPES)
options_allow_any_sizes = _checked("options_allow_any_sizes", c_int, _HANDLE)

# Stock raises RuntimeError for what goes wrong in planning and running.
interpreter_create = _checked("interpreter_create", _HANDLE, _HANDLE, _HANDLE, error=RuntimeError)
interpreter_free = _reader("interpreter_free", None, _HANDLE)
interpreter_select_signature = _checked(
    "interpreter_select_signature", c_int, _HANDLE, c_char_p, error=RuntimeError
)
interpreter_input = _checked("interpreter_input", _HANDLE, _HANDLE, c_size_t)
interpreter_output = _checked("interpreter_output", _HANDLE, _HANDLE, c_size_t)
interpreter_resize = _checked("interpreter_resize", c_int, _HANDLE, *_SHAPES, error=RuntimeError)
interpreter_run = _checked("interpreter_run", c_int, _HANDLE, error=RuntimeError)
interpreter_reset_state_tensors = _checked(
    "interpreter_reset_state_tensors", c_int, _HANDLE, error=RuntimeError
)

tensor_name = _reader("tensor_name", c_char_p, _HANDLE)
tensor_type = _reader("tensor_type", c_int, _HANDLE)
tensor_shape = _reader("tensor_shape", Shape, _HANDLE)
tensor_declared_shape = _reader("tensor_declared_shape", Shape, _HANDLE)
tensor_quantization = _reader("tensor_quantization", Quantization, _HANDLE)
tensor_data = _reader("tensor_data", c_void_p, _HANDLE)
tensor_set_strings = _checked("tensor_set_strings", c_int, _HANDLE, POINTER(String), c_size_t)
tensor_get_string = _checked("tensor_get_string", c_int, _HANDLE, c_size_t, POINTER(String))
