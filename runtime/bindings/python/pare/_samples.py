"""Arrays and generators, saved as the files that the tool reads."""

from __future__ import annotations

import itertools
import pathlib
import zipfile
from collections.abc import Mapping
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from ._tool import Error

# The shape of each input, by name and in order.
Inputs = dict[str, list[int]]
Batch = dict[str, NDArray[Any]]
# A dataset that goes on past either of these is taken to be endless.
MOST_ITEMS = 100_000
MOST_BYTES = 4 << 30


def _array_of(values: Any) -> NDArray[Any]:
    array: NDArray[Any] = np.asarray(values)
    return np.array(array.tolist()) if array.dtype == object else array  # as strings may come


def _copy_of(item: Any) -> Batch | list[NDArray[Any]]:
    """A generator may fill the same array again for its next item."""
    if isinstance(item, Mapping):
        return {name: _array_of(values).copy() for name, values in item.items()}
    return [_array_of(x).copy() for x in (item if isinstance(item, (list, tuple)) else [item])]


def _named(item: Batch | list[NDArray[Any]], inputs: Inputs) -> Batch:
    if isinstance(item, dict):
        return item
    if len(item) != len(inputs):
        raise Error(f"a sample has {len(item)} array(s), but the model takes {list(inputs)}")
    return dict(zip(inputs, item))


def _counted(array: NDArray[Any], declared: list[int]) -> NDArray[Any]:
    """With a first axis that counts samples, which that of a batch does already."""
    lacks_batch_axis = array.ndim < max(len(declared), 1)
    fills_fixed_axis = not lacks_batch_axis and declared[:1] == [len(array)] != [1]
    return array[None] if lacks_batch_axis or fills_fixed_axis else array


def _joined(items: list[Any], inputs: Inputs) -> Batch:
    def row_shapes(batch: Batch) -> dict[str, tuple[int, ...]]:
        return {name: array.shape[1:] for name, array in batch.items()}

    batches = [
        {
            name: _counted(array, inputs.get(name, []))
            for name, array in _named(item, inputs).items()
        }
        for item in items
    ]
    for batch in batches:
        if row_shapes(batch) != row_shapes(batches[0]):
            raise Error(
                f"the samples differ: {row_shapes(batches[0])} and {row_shapes(batch)}. "
                "Pad or crop them to one shape"
            )
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _items_by_signature(dataset: Any, most: int | None) -> dict[str | None, list[Any]]:
    """The items are those of TFLiteConverter's `representative_dataset`."""
    found: dict[str | None, list[Any]] = {}
    dataset = getattr(dataset, "input_gen", dataset)  # of a tf.lite.RepresentativeDataset
    size = 0
    items = itertools.islice(dataset() if callable(dataset) else dataset, most)
    for count, item in enumerate(items):
        names_signature = isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)
        key, values = item if names_signature else (None, item)
        arrays = _copy_of(values)
        found.setdefault(key, []).append(arrays)
        size += sum(x.nbytes for x in (arrays.values() if isinstance(arrays, dict) else arrays))
        if count >= MOST_ITEMS or size > MOST_BYTES:
            raise Error(
                f"the dataset goes on past {count} items. Say with samples=N how many to use"
            )
    if not found:
        raise Error("the dataset gave no samples. A generator can be read only once")
    return found


def _save(path: str, batch: Mapping[str, Any]) -> str:
    with zipfile.ZipFile(path, "w") as archive:  # np.savez would trip on an input named "file"
        for name, values in batch.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, _array_of(values))
    return path


def save_samples(
    data: Any, stem: pathlib.Path, inputs_of: Callable[[str | None, bool], Inputs], most: int | None
) -> list[str]:
    """The values for `--data`. At most `most` items of a dataset are read.

    `inputs_of` takes a signature's key, and whether the order of its inputs matters.
    """
    if hasattr(data, "shape"):
        data = {"samples": data}
    if isinstance(data, Mapping):
        return [_save(f"{stem}.npz", data)]
    values = []
    for place, (key, items) in enumerate(_items_by_signature(data, most).items()):
        are_in_order = any(isinstance(item, list) and len(item) > 1 for item in items)
        path = _save(f"{stem}{place}.npz", _joined(items, inputs_of(key, are_in_order)))
        values.append(path if key is None else f"{key}={path}")
    return values
