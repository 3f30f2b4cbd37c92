#!/usr/bin/env python3
"""Puts Pare beside TensorFlow's converter and ai-edge-quantizer on one image classifier.

All get the same calibration photos, and stock LiteRT scores every file. Needs ai-edge-litert,
numpy and pillow. Each peer runs in the Python that its flag names, and is left out without one.
"""

import argparse
import json
import pathlib
import subprocess
import time
from typing import Any

import numpy as np
import quantizing_peers
from numpy.typing import NDArray

# The usual ImageNet crop: the central 224 pixels of a photo whose shorter side is 256.
CROP = 0.875


def tensorflow_peer(job: dict[str, Any]) -> None:
    import tensorflow as tf

    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
        job["graph"], [job["input"]], [job["output"]], {job["input"]: job["shape"]}
    )
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([row[None]] for row in np.load(job["samples"]))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter._experimental_disable_per_channel = not job["per_channel"]
    pathlib.Path(job["result"]).write_bytes(converter.convert())


def edge_quantizer_peer(job: dict[str, Any]) -> None:
    from ai_edge_quantizer import quantizer, recipe

    tool = quantizer.Quantizer(job["float"], recipe.static_wi8_ai8())
    rows = [{job["signature_input"]: row[None]} for row in np.load(job["samples"])]
    tool.quantize(tool.calibrate({"serving_default": rows})).export_model(job["result"])


PEERS = {"tensorflow": tensorflow_peer, "ai-edge-quantizer": edge_quantizer_peer}


def load_photo(path: pathlib.Path, side: int) -> NDArray[np.float32]:
    from PIL import Image

    photo = Image.open(path).convert("RGB")
    kept = round(min(photo.size) * CROP)
    left, top = (photo.width - kept) // 2, (photo.height - kept) // 2
    square = photo.crop((left, top, left + kept, top + kept))
    pixels = np.asarray(square.resize((side, side), Image.Resampling.BILINEAR))
    return np.asarray(pixels / 127.5 - 1, np.float32)


def open_stock(model: pathlib.Path) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(model))
    interpreter.allocate_tensors()
    return interpreter


def predictions(model: pathlib.Path, photos: list[NDArray[np.float32]]) -> NDArray[np.int64]:
    """Classes from 0 to 999; a 1001-class model's background becomes -1."""
    interpreter = open_stock(model)
    source, sink = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    classes = []
    for values in photos:
        interpreter.set_tensor(source["index"], quantizing_peers.as_stored(values[None], source))
        interpreter.invoke()
        scores = interpreter.get_tensor(sink["index"]).ravel()
        classes.append(scores.argmax() - (scores.size - 1000))
    return np.array(classes)


def commands(
    arguments: argparse.Namespace, original: pathlib.Path, scratch: pathlib.Path
) -> dict[str, list[Any]]:
    """By the name of each contender, a command that writes scratch/result.tflite."""
    result = scratch / "result.tflite"
    interpreter = open_stock(original)
    source = interpreter.get_input_details()[0]
    paths = sorted(arguments.calibration.glob("*.jpg"))
    np.save(scratch / "samples.npy", [load_photo(path, source["shape"][1]) for path in paths])
    job = {
        "graph": str(arguments.graph),
        "float": str(original),
        "input": source["name"],
        "output": interpreter.get_output_details()[0]["name"],
        "signature_input": interpreter.get_signature_list()["serving_default"]["inputs"][0],
        "shape": source["shape"].tolist(),
        "samples": str(scratch / "samples.npy"),
        "result": str(result),
    }
    pare = [arguments.pare, "quantize", arguments.graph, "-o", result, "--range=-1,1", "--data"]
    found = {f"Pare {t}": [*pare, arguments.calibration, "--type", t] for t in ("uint8", "int8")}
    for name, peer, python, per_channel in (
        ("TensorFlow int8 per tensor", "tensorflow", arguments.tensorflow, False),
        ("TensorFlow int8", "tensorflow", arguments.tensorflow, True),
        ("ai-edge-quantizer int8", "ai-edge-quantizer", arguments.edge_quantizer, True),
    ):
        if python:
            found[name] = [python, __file__, peer, json.dumps(job | {"per_channel": per_channel})]
    return found


def benchmark(arguments: argparse.Namespace, scratch: pathlib.Path) -> None:
    original, result = scratch / "float.tflite", scratch / "result.tflite"
    convert = [arguments.pare, "convert", arguments.graph, "-o", original]
    subprocess.run(convert, check=True, stdout=subprocess.DEVNULL)
    rows = [line.split() for line in arguments.labels.read_text().splitlines()]
    labels = np.array([int(row[1]) for row in rows])
    side = open_stock(original).get_input_details()[0]["shape"][1]
    photos = [load_photo(arguments.labels.parent / row[0], side) for row in rows]
    expected = predictions(original, photos)
    print(f"{'':28}{'top-1':>7}{'agreement':>11}{'kB':>8}{'seconds':>9}")
    print(f"{'float':28}{np.mean(expected == labels):7.1%}")
    for name, command in commands(arguments, original, scratch).items():
        result.unlink(missing_ok=True)
        start = time.monotonic()
        if not quantizing_peers.succeeds(command, f"{name:28}"):
            continue
        seconds = time.monotonic() - start
        classes = predictions(result, photos)
        print(
            f"{name:28}{np.mean(classes == labels):7.1%}{np.mean(classes == expected):11.1%}"
            f"{result.stat().st_size / 1000:8.0f}{seconds:9.1f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    path = pathlib.Path
    parser.add_argument("graph", type=path, help="a frozen ImageNet classifier that takes [-1, 1]")
    parser.add_argument("calibration", type=path, help="a folder of .jpg photos")
    parser.add_argument("labels", type=path, help="lines of FILE CLASS_INDEX, beside other photos")
    quantizing_peers.run(parser, benchmark, PEERS)


if __name__ == "__main__":
    main()
