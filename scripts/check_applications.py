#!/usr/bin/env python3
"""Converts each model of keras.applications, and compares the file in stock with Keras.

Needs tensorflow. The models have random weights. The largest take some minutes and 4 GB each.
"""

import argparse
import inspect
import pathlib
import subprocess
import sys
import tempfile
from typing import Any

import keras
import numpy as np
import tensorflow as tf

ROOT = pathlib.Path(__file__).resolve().parent.parent
# As a share of the largest logit.
TOLERANCE = 1e-3


def all_names() -> list[str]:
    return [name for name, _ in inspect.getmembers(keras.applications, inspect.isfunction)]


def build(name: str) -> tuple[Any, Any]:
    """The model, giving logits, and an image for it."""
    keras.utils.set_random_seed(1)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    shape = [size or 224 for size in model.input_shape[1:]]
    images = np.random.default_rng(1).uniform(0, 255, (2, *shape)).astype("float32")
    # Untrained statistics would let the signal die out, and ConvNeXt's blocks start out silent.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0
        if type(layer).__name__ == "LayerScale":
            layer.gamma.assign(np.full(layer.gamma.shape, 0.3))
    model(images, training=True)
    return model, images[:1]


def run_in_stock(path: pathlib.Path, image: Any) -> Any:
    interpreter = tf.lite.Interpreter(str(path))
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, image.shape, strict=True)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, image)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def check(pare: pathlib.Path, name: str, folder: pathlib.Path) -> bool:
    model, image = build(name)
    source, converted = folder / "model.keras", folder / "model.tflite"
    model.save(source)
    done = subprocess.run([pare, "convert", source, "-o", converted], capture_output=True)
    if done.returncode != 0:
        print(f"{name:20} refused: {done.stderr.decode().strip()}", flush=True)
        return False
    expected = model(image, training=False).numpy()
    error = np.abs(run_in_stock(converted, image) - expected).max() / np.abs(expected).max()
    print(f"{name:20} error {error:.1e}", flush=True)
    return bool(error < TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pare", type=pathlib.Path, default=ROOT / "build/pare")
    parser.add_argument("names", nargs="*", default=all_names())
    options = parser.parse_args()
    passed = 0
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            passed += check(options.pare, name, pathlib.Path(folder))
        keras.backend.clear_session()
    print(f"{passed} of {len(options.names)} match")
    return 0 if passed == len(options.names) else 1


if __name__ == "__main__":
    sys.exit(main())
