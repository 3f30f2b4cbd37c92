"""Turns a function that builds a Keras model into folders, each with a file and its values."""

import functools
import json
import pathlib
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

# Each writes its files into the current folder.
CASES: dict[str, Callable[[], None]] = {}
FORMS = {
    "keras3": (keras, "model.keras"),
    "keras3_h5": (keras, "model.h5"),
    "keras2": (tf_keras, "model.keras"),
    "keras2_h5": (tf_keras, "model.h5"),
}
EVERY_FORM = " ".join(FORMS)
KERAS3 = "keras3 keras3_h5"
KERAS2 = "keras2 keras2_h5"
WORDS = ["red", "green", "blue", "café", "mauve", ""]
STREAM_CALLS = 5

Call = tuple[str, Sequence[Any], Sequence[Any]]
Build = Callable[[Any], Any]


def save_calls(source: str, calls: Sequence[Call], **settings: Any) -> None:
    """Each call is a signature, its inputs and its outputs."""
    arrays: dict[str, Any] = {}
    for number, (_, *sides) in enumerate(calls):
        for side, values in zip(("in", "out"), sides, strict=True):
            for place, value in enumerate(map(np.asarray, values)):
                arrays[f"{number}_{side}{place}"] = (
                    value.astype("S") if value.dtype == object else value
                )
    np.savez("values.npz", **arrays)
    entry = {"source": source, "signatures": [call[0] for call in calls], **settings}
    pathlib.Path("case.json").write_text(json.dumps(entry))


def randomize(model: Any, random: np.random.Generator) -> None:
    """No weight keeps its default, which would hide a wrong order. Eighths pack well."""
    for weight in model.weights:
        name = getattr(weight, "path", None) or getattr(weight, "name", "vocabulary")
        is_special = any(
            word in name for word in ("mask", "centroid", "real_kernel", "imag_kernel")
        )
        if is_special or name == "vocabulary" or not tf.as_dtype(weight.dtype).is_floating:
            continue
        shape = tuple(weight.shape)
        values = random.integers(-8, 9, shape) / 8 / 2 ** np.round(np.log2(np.prod(shape[:-1])) / 2)
        if "variance" in name or "_max" in name or "kernel_scale" in name:
            values = random.integers(4, 12, shape) / 8
        elif "_min" in name:
            values = random.integers(-12, -4, shape) / 8
        weight.assign(tf.cast(values, weight.dtype))
    for layer in model.layers:
        if type(layer).__name__ == "Normalization":
            layer.finalize_state()


def draw(tensor: Any, batch: int, random: np.random.Generator) -> Any:
    """Integers end in zeros, and so do floats whose name says that they are padded."""
    shape = [tensor.shape[0] or batch, *(size or 7 + batch for size in tensor.shape[1:])]
    dtype = tf.as_dtype(tensor.dtype)
    if dtype == tf.string:
        return random.choice(np.array([word.encode() for word in WORDS], object), shape)
    if dtype == tf.bool:
        return random.uniform(size=shape) < 0.7
    if "pixels" in tensor.name:
        return random.integers(0, 256, shape).astype(dtype.name)
    values = (
        random.integers(1, 7, shape) if dtype.is_integer else random.integers(-99, 100, shape) / 50
    )
    if "padded" in tensor.name:
        values[:, [0, 2]] *= random.integers(
            0, 2, values[:, [0, 2]].shape[:2] + (1,) * (len(shape) - 2)
        )
        values[:, -random.integers(1, 3) :] = 0
    return values.astype(dtype.name)


def record(build: Build, form: str, settings: dict[str, Any]) -> None:
    k, file = FORMS[form]
    k.backend.clear_session()
    k.utils.set_random_seed(1)
    random = np.random.default_rng(zlib.crc32(build.__name__.encode()))
    model = build(k)
    randomize(model, random)
    model.save(file)
    calls = []
    for batch in [1] * STREAM_CALLS if settings.get("streams") else [1, 2]:
        inputs = [draw(tensor, batch, random) for tensor in model.inputs]
        given = tf.nest.pack_sequence_as(
            getattr(model, "_inputs_struct", model.inputs if len(inputs) > 1 else model.inputs[0]),
            list(map(tf.constant, inputs)),
        )
        outputs = [
            tf.cast(y, "float32") if y.dtype.is_floating else y
            for y in tf.nest.flatten(model(given, training=False))
        ]
        calls.append(("serving_default", inputs, outputs))
    save_calls(file, calls, **settings)


def keras_case(forms: str = EVERY_FORM, **settings: Any) -> Callable[[Build], None]:
    """The function gets the Keras module. Settings: `tolerance`, `streams`, `has_fixed_batch`."""

    def add(build: Build) -> None:
        for form in forms.split():
            CASES[f"{build.__name__}.{form}"] = functools.partial(record, build, form, settings)

    return add


def side_by_side(k: Any, shape: Sequence[int | None], *layers: Any, **declared: Any) -> Any:
    """A model with an output for each layer, all on one input."""
    x = k.Input(shape, **declared)
    return k.Model(x, tf.nest.flatten([layer(x) for layer in layers]))
