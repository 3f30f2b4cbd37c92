#!/usr/bin/env python3
"""Times `pare convert` against TensorFlow's converter, as whole processes, and checks the results.

Needs tensorflow, tf-keras and GNU time. The models are Keras applications with random weights.
"""

import argparse
import os
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import Any, NamedTuple

import check_applications
import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

ROOT = pathlib.Path(__file__).resolve().parent.parent
TIMED = ("MobileNet", "InceptionV3")
CHECKED = (*TIMED, "ResNet50", "MobileNetV3Large", "EfficientNetB0")
CHAIN_LENGTHS = (10_000, 100_000)
KERAS_PEER = """
import sys, keras, tensorflow as tf
converter = tf.lite.TFLiteConverter.from_keras_model(keras.saving.load_model(sys.argv[1]))
open(sys.argv[2], "wb").write(converter.convert())
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: list[Any], runs: int, output: pathlib.Path | None = None) -> Cost:
    """The least wall time of some runs, and the peak memory of that run."""
    costs = []
    for _ in range(runs):
        if output:
            # Pare waits for the disk before it replaces a file, and TensorFlow does not.
            output.unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile("r") as report:
            # A child of this process would start out with TensorFlow's memory on its account.
            timed = ["/usr/bin/time", "-f", "%M", "-o", report.name, *map(str, command)]
            start = time.perf_counter()
            subprocess.run(timed, check=True, capture_output=True)
            costs.append(Cost(time.perf_counter() - start, int(report.read()) * 1024 / 1e6))
    return min(costs)


def freeze_keras(name: str, folder: pathlib.Path) -> pathlib.Path:
    """Writes the frozen graph, with an input and TensorFlow's logits for it."""
    keras.utils.set_random_seed(1)
    model = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    shape = [size or 224 for size in model.input_shape[1:]]
    images = np.random.default_rng(1).uniform(0, 1, (2, *shape)).astype("float32")
    # Untrained statistics would let the signal die out, and then any converter would match.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0
    model(images, training=True)
    function = tf.function(lambda x: model(x)).get_concrete_function(
        tf.TensorSpec(images[:1].shape, name="x")
    )
    graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
    (folder / "frozen.pb").write_bytes(graph.SerializeToString())
    np.save(folder / "in0.npy", images[:1])
    np.save(folder / "out0.npy", function(images[:1]).numpy())
    return folder / "frozen.pb"


def error_in_stock(model: pathlib.Path) -> float:
    interpreter = tf.lite.Interpreter(str(model))
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.load(model.parent / "in0.npy"))
    interpreter.invoke()
    got = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    expected = np.load(model.parent / "out0.npy")
    return float(np.abs(got - expected).max() / np.abs(expected).max())


def compare(pare: pathlib.Path, name: str, folder: pathlib.Path, runs: int) -> bool:
    graph, model = freeze_keras(name, folder), folder / "pare.tflite"
    ours = measure([pare, "convert", graph, "-o", model], runs, model)
    verify = subprocess.run([pare, "verify", model, "--expect", folder], capture_output=True)
    error, size = error_in_stock(model), graph.stat().st_size / 1e6
    line = f"{name:17} {size:5.1f} MB  error in stock {error:.1e}, verify exits {verify.returncode}"
    line += f"  Pare {ours.seconds:.3f} s, {ours.megabytes:.0f} MB"
    if name in TIMED:
        converter = pathlib.Path(sys.executable).with_name("tflite_convert")
        flags = [f"--graph_def_file={graph}", f"--output_file={folder / 'tensorflow.tflite'}"]
        flags += ["--enable_v1_converter", "--input_arrays=x", "--output_arrays=Identity"]
        peer = measure([converter, *flags], min(runs, 2))
        line += f"  TensorFlow {peer.seconds:.2f} s, {peer.megabytes:.0f} MB"
        line += f"  {peer.seconds / ours.seconds:.0f} times faster"
    print(line, flush=True)
    return verify.returncode == 0 and error < 1e-3


def latencies_in_stock(models: list[pathlib.Path]) -> list[float]:
    """The least of some runs, which the models take in turns."""
    interpreters = [tf.lite.Interpreter(str(model), num_threads=1) for model in models]
    least = [float("inf")] * len(models)
    for interpreter in interpreters:
        interpreter.allocate_tensors()
    for _ in range(30):
        for i, interpreter in enumerate(interpreters):
            start = time.perf_counter()
            interpreter.invoke()
            least[i] = min(least[i], time.perf_counter() - start)
    return least


def compare_on_keras_file(pare: pathlib.Path, folder: pathlib.Path, runs: int) -> None:
    source, ours, theirs = (folder / name for name in ("m.keras", "pare.tflite", "peer.tflite"))
    check_applications.build("ResNet50")[0].save(source)
    cost = measure([pare, "convert", source, "-o", ours], runs, ours)
    peer = measure([sys.executable, "-c", KERAS_PEER, source, theirs], min(runs, 2))
    latency, peer_latency = latencies_in_stock([ours, theirs])
    print(
        f"ResNet50.keras {source.stat().st_size / 1e6:.1f} MB"
        f"  Pare {cost.seconds:.3f} s, {cost.megabytes:.0f} MB"
        f"  TensorFlow {peer.seconds:.2f} s, {peer.megabytes:.0f} MB"
        f"  {peer.seconds / cost.seconds:.0f} times faster"
        f"  the result takes {latency / peer_latency:.2f} of the time in stock",
        flush=True,
    )


def write_chain(length: int, path: pathlib.Path) -> None:
    """Identity nodes and multiplications that go, between nodes that stay."""
    graph = tf.compat.v1.GraphDef()
    source = graph.node.add(name="0", op="Placeholder")
    source.attr["dtype"].type = tf.float32.as_datatype_enum
    source.attr["shape"].shape.dim.add(size=8)
    factor = graph.node.add(name="factor", op="Const")
    factor.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(1.5))
    for i in range(length):
        op = ("Tanh", "Mul", "Identity", "Mul", "Relu")[i % 5]
        graph.node.add(name=str(i + 1), op=op, input=[str(i), "factor"][: 1 + (op == "Mul")])
    path.write_bytes(graph.SerializeToString())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pare", type=pathlib.Path, default=ROOT / "build/pare")
    parser.add_argument("--models", nargs="*", default=CHECKED)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--keep", type=pathlib.Path, help="a folder to leave the models in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        base, all_match = options.keep or pathlib.Path(scratch), True
        for name in options.models:
            os.makedirs(base / name, exist_ok=True)
            all_match &= compare(options.pare, name, base / name, options.runs)
        compare_on_keras_file(options.pare, base, options.runs)
        for length in CHAIN_LENGTHS:
            write_chain(length, base / "chain.pb")
            command = [options.pare, "convert", base / "chain.pb", "-o", base / "chain.tflite"]
            seconds = measure(command, options.runs).seconds
            print(
                f"chain of {length:6} nodes: {seconds:.3f} s, {seconds / length * 1e6:.1f} us each"
            )
    return 0 if all_match else 1


if __name__ == "__main__":
    sys.exit(main())
