#!/usr/bin/env python3
"""Checks in real TensorFlow that the documented lines load what `prune --save-weights` writes.

Each source is pruned and fine-tuned, and gets the saved weights. It must then give the numbers that
stock LiteRT gives for the pruned file, and keep its zeros through more training.
"""

import argparse
import contextlib
import pathlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from ai_edge_litert.interpreter import Interpreter

ROOT = pathlib.Path(__file__).resolve().parent.parent
PAGE = (ROOT / "docs/fine-tuning.md").read_text()
LOAD_MODEL, KEEP_ZEROS, LOAD_SESSION = re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M)
SPARSITY = 0.6
# Of the largest output. Unfolding and folding again each round once.
TOLERANCE = 1e-3


def convolutional(library: Any) -> Any:
    layers = library.layers
    x = image = library.Input((12, 12, 3), batch_size=1)
    for layer in (
        layers.Conv2D(16, 3, use_bias=False),
        layers.DepthwiseConv2D(3),
        layers.SeparableConv2D(24, 3),
    ):
        norm = layers.BatchNormalization(
            gamma_initializer="random_normal", moving_mean_initializer="random_normal"
        )
        x = layers.ReLU()(norm(layer(x)))
    return library.Model(image, layers.Dense(5)(layers.Dense(32, "relu")(layers.Flatten()(x))))


def attentive(library: Any) -> Any:
    layers = library.layers
    tokens = library.Input((6, 16), batch_size=1)
    x = layers.LayerNormalization()(tokens + layers.MultiHeadAttention(2, 8)(tokens, tokens))
    x = layers.TimeDistributed(layers.Dense(32, "gelu"))(x)
    return library.Model(tokens, layers.Dense(5)(x))


def prune(pare: pathlib.Path, source: Any, samples: np.ndarray) -> np.ndarray:
    """Returns what stock makes of the first sample."""
    np.save("samples.npy", samples)
    flags = f"--sparsity {SPARSITY} --layers * --data samples.npy --steps 20 --max-drop 100"
    command: list[Any] = [pare, "prune", source, "-o", "pruned.tflite"]
    command += ["--save-weights", "weights.npz"]
    log = subprocess.run(command + flags.split(), check=True, capture_output=True, text=True).stderr
    print(log, end="")
    interpreter = Interpreter("pruned.tflite")
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], samples[:1])
    interpreter.invoke()
    return np.array(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


def is_close(got: Any, expected: np.ndarray) -> bool:
    return bool(np.abs(np.array(got) - expected).max() <= TOLERANCE * np.abs(expected).max())


def check_keras(library: Any, build: Callable[[Any], Any], path: str, pare: pathlib.Path) -> bool:
    model = build(library)
    random = np.random.default_rng(0)
    for variable in model.weights[: len(model.weights) * 3 // 4]:  # the last biases stay zero
        variable.assign(variable + random.uniform(-0.1, 0.1, variable.shape).astype("float32"))
    model.export(path, verbose=False) if path == "saved" and library is keras else model.save(path)
    samples = random.normal(size=(64, *model.input_shape[1:])).astype("float32")
    expected = prune(pare, path, samples)
    names = {"model": model, "np": np, "keras": library}
    exec(LOAD_MODEL, names)
    matches = is_close(model(samples[:1]), expected)
    model.compile("sgd", "mse")
    exec(KEEP_ZEROS, names | {"x": samples[:1], "y": expected + 1})
    kernels = [
        v.numpy().ravel() for v in model.weights if len(v.shape) > 1 and "bias" not in v.name
    ]
    return matches and np.mean(np.concatenate(kernels) == 0) >= SPARSITY - 0.01


def check_checkpoint(pare: pathlib.Path) -> bool:
    prefix = ROOT / "testdata/fashion_mnist/model.ckpt"
    samples = np.random.default_rng(0).uniform(size=(64, 28, 28, 1)).astype("float32")
    expected = prune(pare, f"{prefix}.meta", samples)
    stored = Interpreter("pruned.tflite")
    ends = [f"{d[0]['name']}:0" for d in (stored.get_input_details(), stored.get_output_details())]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.import_meta_graph(f"{prefix}.meta").restore(session, str(prefix))
        exec(LOAD_SESSION, {"session": session, "np": np, "tf": tf})
        return is_close(session.run(ends[1], {ends[0]: samples[:1]}), expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pare", type=pathlib.Path, default=ROOT / "build/pare")
    pare = parser.parse_args().pare.resolve()
    checks: dict[str, Callable[[pathlib.Path], bool]] = {"checkpoint": check_checkpoint}
    for library in (keras, tf_keras):
        for build in (convolutional, attentive):
            for path in ("model.keras", "model.h5", "saved"):
                name = f"{library.__name__} {build.__name__} {path}"
                checks[name] = partial(check_keras, library, build, path)
    failed = []
    for name, check in checks.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            if not check(pare):
                failed.append(name)
    print(
        f"{len(checks) - len(failed)} of {len(checks)} sources match in TensorFlow",
        *failed,
        sep="\n",
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
