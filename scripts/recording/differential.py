"""A case of the differential test."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


@dataclasses.dataclass
class Case:
    # From TensorFlow tensors to one or several.
    function: Callable[..., Any]
    inputs: Sequence[Any]
    # Axes of every input that are converted as -1.
    dynamic: Sequence[int] = ()
    # Whether 8 bits can come close to the outputs.
    quantizes: bool = False


def uniform(random: np.random.Generator, shape: Sequence[int]) -> Any:
    """Between -1 and 1, in few enough steps to compress well."""
    return (random.integers(-128, 128, shape) / 128 + 1 / 256).astype(np.float32)
