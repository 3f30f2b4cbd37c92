#!/usr/bin/env python3
"""Prunes the testdata Fashion-MNIST model with `pare prune --steps` and with TF-MOT.

Both start from the same checkpoint and prune the same layers, with the same steps, batch size and
schedule. TF-MOT gets the best of several learning rates, and only its fit() is timed; Pare runs on
its defaults, and the whole command is timed. Exits 1 if Pare is less accurate or slower.
Needs tensorflow, tf-keras and tensorflow-model-optimization.
"""

import argparse
import dataclasses
import os
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import Any

os.environ["TF_USE_LEGACY_KERAS"] = "1"  # TF-MOT does not work with Keras 3

import fashion_mnist
import numpy as np
import tensorflow as tf
import tensorflow_model_optimization as tfmot
import tf_keras as keras
from train_fashion_mnist import BLOCKS, TARGET

END_SHARE = 0.6
UPDATES = 50


@dataclasses.dataclass
class Run:
    top1: float
    seconds: float


def keras_model(schedule: Any) -> Any:
    """The checkpoint's network, with its pointwise convolutions wrapped for pruning."""
    checkpoint = tf.train.load_checkpoint(str(TARGET / "model.ckpt"))

    def load(x: Any, layer: Any, scope: str, names: list[str]) -> Any:
        y = layer(x)
        for variable, name in zip(getattr(layer, "layer", layer).weights, names, strict=True):
            variable.assign(checkpoint.get_tensor(f"{scope}/{name}"))
        return y

    def unit(x: Any, layer: Any, scope: str) -> Any:
        x = load(x, layer, scope, ["weights"])
        statistics = ["gamma", "beta", "moving_mean", "moving_variance"]
        x = load(x, keras.layers.BatchNormalization(momentum=0.98), scope, statistics)
        return keras.layers.ReLU(6)(x)

    images = keras.Input((28, 28, 1))
    x = unit(images, keras.layers.Conv2D(32, 3, 2, "same", use_bias=False), "stem")
    for index, (stride, channels) in enumerate(BLOCKS, 1):
        depthwise = keras.layers.DepthwiseConv2D(3, stride, "same", use_bias=False)
        x = unit(x, depthwise, f"block{index}/depthwise")
        pointwise = tfmot.sparsity.keras.prune_low_magnitude(
            keras.layers.Conv2D(channels, 1, use_bias=False), schedule
        )
        x = unit(x, pointwise, f"block{index}/pointwise")
    x = keras.layers.GlobalAveragePooling2D()(x)
    return keras.Model(images, load(x, keras.layers.Dense(10), "classifier", ["weights", "bias"]))


def top1(model: bytes) -> float:
    """On the 10,000 test images, in TensorFlow's own interpreter."""
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    images, labels = fashion_mnist.load("t10k")
    classes = []
    for image in images:
        interpreter.set_tensor(source["index"], image[None])
        interpreter.invoke()
        classes.append(interpreter.get_tensor(result["index"]).argmax())
    return float(np.mean(np.array(classes) == labels))


def schedule_of(steps: int) -> tuple[int, int]:
    """The end step and the frequency, which divides it so that TF-MOT reaches its target."""
    frequency = max(int(END_SHARE * steps) // UPDATES, 1)
    return int(END_SHARE * steps) // frequency * frequency, frequency


def run_tfmot(sparsity: float, steps: int, batch: int, rate: float) -> Run:
    keras.utils.set_random_seed(1)
    end, frequency = schedule_of(steps)
    model = keras_model(
        tfmot.sparsity.keras.PolynomialDecay(0, sparsity, 0, end, frequency=frequency)
    )
    model.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, steps)),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    data = tf.data.Dataset.from_tensor_slices(fashion_mnist.load("train"))
    data = data.shuffle(len(data)).repeat().batch(batch).prefetch(2)
    start = time.perf_counter()
    callbacks = [tfmot.sparsity.keras.UpdatePruningStep()]
    model.fit(data, steps_per_epoch=steps, callbacks=callbacks, verbose=0)
    seconds = time.perf_counter() - start
    images, labels = fashion_mnist.load("t10k")
    scores = model.predict(images, batch_size=500, verbose=0)
    return Run(float(np.mean(scores.argmax(1) == labels)), seconds)


def run_pare(pare: pathlib.Path, sparsity: float, steps: int, batch: int) -> Run:
    end, frequency = schedule_of(steps)
    with tempfile.TemporaryDirectory() as folder:
        output = pathlib.Path(folder) / "pruned.tflite"
        flags = {
            "--sparsity": sparsity,
            "--steps": steps,
            "--batch": batch,
            "--end-step": end,
            "--frequency": frequency,
            "--data": fashion_mnist.FOLDER / "train-images-idx3-ubyte.gz",
            "--labels": fashion_mnist.FOLDER / "train-labels-idx1-ubyte.gz",
            "--range": "0,1",
        }
        command = [str(pare), "prune", str(TARGET / "model.ckpt.meta"), "-o", str(output)]
        command += [f"{flag}={value}" for flag, value in flags.items()]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        return Run(top1(output.read_bytes()), seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pare", type=pathlib.Path, help="the pare executable")
    parser.add_argument("--sparsity", type=float, nargs="+", default=[0.8, 0.9])
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--rates", type=float, nargs="+", default=[1e-3, 3e-3], help="TF-MOT's")
    args = parser.parse_args()
    passed = True
    for sparsity in args.sparsity:
        ours = run_pare(args.pare, sparsity, args.steps, args.batch)
        theirs = [run_tfmot(sparsity, args.steps, args.batch, rate) for rate in args.rates]
        names = ["Pare", *(f"TF-MOT, rate {rate:g}" for rate in args.rates)]
        for name, run in zip(names, [ours, *theirs], strict=True):
            print(
                f"{sparsity:.0%}  {name:22} top-1 {run.top1:.2%}  {run.seconds:5.1f} s", flush=True
            )
        passed &= all(ours.top1 >= run.top1 and ours.seconds <= run.seconds for run in theirs)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
