"""A tensor of the runtime, as NumPy sees it."""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native as native

# By the numbers of the .tflite format. Stock shows 4-bit weights, number 17, as int8.
_DTYPES: dict[int, Any] = {
    0: np.float32,
    1: np.float16,
    2: np.int32,
    3: np.uint8,
    4: np.int64,
    5: np.bytes_,
    6: np.bool_,
    7: np.int16,
    8: np.complex64,
    9: np.int8,
    10: np.float64,
    11: np.complex128,
    12: np.uint64,
    15: np.uint32,
    16: np.uint16,
    17: np.int8,
}


class Tensor:
    def __init__(self, handle: int, owner: object) -> None:
        """`owner` keeps the handle valid."""
        self._handle, self._owner = handle, owner
        self.dtype = _DTYPES.get(native.tensor_type(handle), np.object_)

    @property
    def name(self) -> str:
        return native.text(native.tensor_name(self._handle))

    @property
    def shape(self) -> native.Sizes:
        return tuple(native.tensor_shape(self._handle).sizes())

    @property
    def declared_shape(self) -> native.Sizes:
        return tuple(native.tensor_declared_shape(self._handle).sizes())

    def details(self, index: int, shape: native.Sizes) -> dict[str, Any]:
        grid = native.tensor_quantization(self._handle)
        scales, zero_points = grid.scales[: grid.count], grid.zero_points[: grid.count]
        return {
            "name": self.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(self.declared_shape, np.int32),
            "dtype": self.dtype,
            "quantization": (scales[0], zero_points[0]) if grid.count == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": grid.axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def view(self) -> NDArray[Any]:
        """On the runtime's own memory. Its base, which every slice of it keeps, holds this."""
        shape, address = self.shape, native.tensor_data(self._handle)
        if 0 in shape and min(shape) >= 0:
            return np.empty(shape, self.dtype)
        if address is None or self.dtype is np.object_:
            raise ValueError(
                f"Tensor '{self.name}' has no values to show. Only inputs, outputs that have been "
                "computed and constants that are stored in full do, and strings have no view."
            )
        size = math.prod(shape) * np.dtype(self.dtype).itemsize
        memory: Any = (ctypes.c_char * size).from_address(address)
        memory.owner = self
        return np.ndarray(shape, self.dtype, memory)

    def read(self) -> NDArray[Any]:
        if self.dtype is not np.bytes_:
            return self.view().copy()
        strings, string = np.empty(self.shape, object), native.String()
        for place in range(strings.size):
            native.tensor_get_string(self._handle, place, string)
            strings.flat[place] = ctypes.string_at(string.bytes, string.size)
        return strings

    def write(self, value: Any) -> None:
        values = np.asarray(value)
        is_text = values.dtype.kind in "SUO"
        if is_text != (self.dtype is np.bytes_) or (
            not is_text and values.dtype.newbyteorder("=") != self.dtype
        ):
            raise ValueError(
                f"Cannot set tensor: '{self.name}' takes {np.dtype(self.dtype).name}, "
                f"but got {values.dtype.name}. Cast the values with astype."
            )
        if values.shape != self.shape:
            raise ValueError(
                f"Cannot set tensor: '{self.name}' has shape {self.shape}, but got {values.shape}. "
                "Reshape the values, or call resize_tensor_input."
            )
        if not is_text:
            self.view()[...] = values
            return
        texts = [item.encode() if isinstance(item, str) else item for item in values.flat]
        if not all(isinstance(item, bytes) for item in texts):
            raise ValueError(f"Cannot set tensor: '{self.name}' takes only str and bytes.")
        strings = [
            native.String(ctypes.cast(ctypes.c_char_p(item), ctypes.c_void_p), len(item))
            for item in texts
        ]
        native.tensor_set_strings(self._handle, (native.String * len(texts))(*strings), len(texts))
