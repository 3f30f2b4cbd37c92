"""The tool's commands as functions.

Each takes its command's flags as keyword arguments: `max_drop=1` is `--max-drop 1`, `range=(0, 1)`
is `--range 0,1`, and a list of strings or a dictionary repeats the flag.
"""

from __future__ import annotations

import dataclasses
import os
import pathlib
import sys
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any, Callable, Literal, Protocol, Union

import numpy as np
from numpy.typing import ArrayLike

from ._samples import Inputs, save_samples
from ._tool import Error, Report, run, words_of


@dataclasses.dataclass(frozen=True)
class Result:
    """The bytes of the file that a command wrote, and what `--json` prints."""

    content: bytes = dataclasses.field(repr=False)
    report: Report


class KerasModel(Protocol):
    def save(self, filepath: str, /) -> object: ...

    def export(self, filepath: str, /) -> object: ...


Path = Union[str, os.PathLike[str]]
Model = Union[Path, bytes, Result, KerasModel]
Dataset = Union[Iterable[Any], Callable[[], Iterable[Any]]]
Samples = Union[Path, ArrayLike, Mapping[str, ArrayLike], Dataset]

_MODEL_FLAGS = ("against", "teacher")
_SAMPLE_FLAGS = ("data", "validation")
_LABEL_FLAGS = ("labels", "validation_labels")
# These decide which inputs a source has.
_SOURCE_FLAGS = ("signature", "checkpoint", "input", "output", "set", "tags", "allow_custom_ops")


def _is_path(value: Any) -> bool:
    return isinstance(value, (str, os.PathLike))


def _has_paths(data: Any) -> bool:
    """As for the tool: a path, or one for each signature."""
    return _is_path(data) or (isinstance(data, Mapping) and all(map(_is_path, data.values())))


def _save_keras(model: KerasModel, stem: pathlib.Path) -> str:
    """Layers that are written in Python are not in Keras's file, and need TensorFlow's export."""
    try:
        model.save(f"{stem}.keras")
        run("convert", f"{stem}.keras", "-o", f"{stem}.tflite", is_quiet=True)
    except (Error, NotImplementedError, TypeError) as refusal:
        try:
            model.export(str(stem))
        except Exception as failure:
            raise Error(f"{refusal}. Exporting it failed too: {failure}") from failure
        return str(stem)
    return f"{stem}.keras"


def _path_of(model: Any, stem: pathlib.Path) -> str:
    if _is_path(model):
        return os.fsdecode(model)
    if isinstance(model, (Result, bytes, bytearray, memoryview)):
        path = stem.with_suffix(".tflite")
        path.write_bytes(model.content if isinstance(model, Result) else model)
        return str(path)
    if hasattr(model, "save") and hasattr(model, "layers"):
        return _save_keras(model, stem)
    raise TypeError(f"a model is a path, bytes, a Result or a Keras model, not {type(model)}")


def _in_order_of(model: Model, path: str, inputs: Inputs) -> Inputs:
    """Lists of arrays follow the order that the caller knows, which TensorFlow's export loses."""
    if os.path.isdir(path):
        names = [x.name.split(":")[0] for x in getattr(model, "inputs", None) or ()]
        if sorted(names) != sorted(inputs):
            raise Error(
                f"a SavedModel's inputs have no order. Give each sample as a dictionary with the "
                f"keys {list(inputs)}"
            )
        inputs = {name: inputs[name] for name in names}
    print(f"info: each sample's arrays go to {', '.join(inputs)}", file=sys.stderr)
    return inputs


def _call(
    command: str, model: Model, folder: pathlib.Path, flags: dict[str, Any], *words: str
) -> Report:
    """Saves in `folder` all that is given in memory."""
    flags = {name: value for name, value in flags.items() if value is not None}
    if "representative_dataset" in flags:
        if "data" in flags:
            raise TypeError("give data or representative_dataset, not both")
        flags["data"] = flags.pop("representative_dataset")
    path = _path_of(model, folder / "model")

    def inputs_of(signature: str | None, in_order: bool) -> Inputs:
        source = {name: flags[name] for name in _SOURCE_FLAGS if name in flags}
        if signature is not None:
            source["signature"] = signature
        ends = run("inspect", path, *words_of(source), is_quiet=True)["inputs"]
        inputs = {end["name"]: end["shape"] or [] for end in ends}
        return _in_order_of(model, path, inputs) if in_order else inputs

    for name, value in flags.items():
        if name in _MODEL_FLAGS:
            flags[name] = _path_of(value, folder / name)
        elif name in _SAMPLE_FLAGS and not _has_paths(value):
            # Labels are for the whole dataset.
            most = flags.get("samples") if name == "data" and "labels" not in flags else None
            flags[name] = save_samples(value, folder / name, inputs_of, most)
        elif name in _LABEL_FLAGS and not _is_path(value):
            flags[name] = folder / f"{name}.npy"
            np.save(flags[name], value)
    return run(command, path, *words, *words_of(flags))


def _write(command: str, model: Model, out: Path | None, **flags: Any) -> Result:
    with tempfile.TemporaryDirectory(prefix="pare-") as name:
        folder = pathlib.Path(name)
        path = folder / "result.tflite" if out is None else pathlib.Path(out).absolute()
        report = _call(command, model, folder, flags, "-o", str(path))
        return Result(path.read_bytes(), report)


def convert(model: Model, out: Path | None = None, **flags: Any) -> Result:
    """Makes a .tflite file of a Keras or TensorFlow model, and writes it to `out` if given."""
    return _write("convert", model, out, **flags)


def prune(
    model: Model,
    out: Path | None = None,
    *,
    sparsity: float | None = None,
    data: Samples | None = None,
    representative_dataset: Dataset | None = None,
    **flags: Any,
) -> Result:
    """Sets a share of the weights to zero. Raises CheckFailed if that loses over `max_drop`."""
    samples = {"data": data, "representative_dataset": representative_dataset}
    return _write("prune", model, out, sparsity=sparsity, **samples, **flags)


def quantize(
    model: Model,
    out: Path | None = None,
    *,
    type: Literal["uint8", "int8", "int16x8", "float16", "dynamic"] | None = None,
    data: Samples | None = None,
    representative_dataset: Dataset | None = None,
    **flags: Any,
) -> Result:
    """Stores and computes in fewer bits. Raises CheckFailed if that loses over `max_drop`."""
    samples = {"data": data, "representative_dataset": representative_dataset}
    return _write("quantize", model, out, type=type, **samples, **flags)


def compress(
    model: Model,
    out: Path | None = None,
    *,
    data: Samples | None = None,
    representative_dataset: Dataset | None = None,
    **flags: Any,
) -> Result:
    """Finds the pruning and quantization that meet `max_drop` and `max_bytes`."""
    samples = {"data": data, "representative_dataset": representative_dataset}
    return _write("compress", model, out, **samples, **flags)


def verify(
    model: Model, *, against: Model | None = None, data: Samples | None = None, **flags: Any
) -> Report:
    """Compares a model with another or with a backend. Raises CheckFailed unless it passes."""
    with tempfile.TemporaryDirectory(prefix="pare-") as name:
        return _call(
            "verify", model, pathlib.Path(name), {"against": against, "data": data, **flags}
        )
