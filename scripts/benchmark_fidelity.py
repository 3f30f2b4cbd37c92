#!/usr/bin/env python3
"""Puts Pare beside TensorFlow's converter and ai-edge-quantizer on any SavedModel.

All calibrate on the same samples. Stock LiteRT runs each file on other samples, and its first
output is compared with the float file's. Each .npz file has an array for each input of the
signature, with a row for each sample. Each peer runs in the Python that its flag names, and is left
out without one.
"""

import argparse
import json
import pathlib
import resource
import subprocess
from typing import Any

import numpy as np
import quantizing_peers
from numpy.typing import NDArray

PARE_FLAGS = ("int8 --allow-float", "dynamic --bits 4")


def rows_of(path: str | pathlib.Path) -> list[dict[str, Any]]:
    arrays = dict(np.load(path))
    count = len(next(iter(arrays.values())))
    return [{name: array[i : i + 1] for name, array in arrays.items()} for i in range(count)]


def tensorflow_peer(job: dict[str, str]) -> None:
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_saved_model(job["source"])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: rows_of(job["samples"])
    pathlib.Path(job["result"]).write_bytes(converter.convert())


def edge_quantizer_peer(job: dict[str, str]) -> None:
    from ai_edge_quantizer import quantizer, recipe

    tool = quantizer.Quantizer(job["float"], recipe.static_wi8_ai8())
    ranges = tool.calibrate({"serving_default": rows_of(job["samples"])})
    tool.quantize(ranges).export_model(job["result"])


def edge_quantizer_4_bit_peer(job: dict[str, str]) -> None:
    from ai_edge_quantizer import quantizer, recipe

    tool = quantizer.Quantizer(job["float"], recipe.dynamic_wi4_afp32())
    tool.quantize().export_model(job["result"])


PEERS = {
    "TensorFlow int8": tensorflow_peer,
    "ai-edge-quantizer int8": edge_quantizer_peer,
    "ai-edge-quantizer dynamic int4": edge_quantizer_4_bit_peer,
}


def first_outputs(model: pathlib.Path, rows: list[dict[str, Any]]) -> NDArray[np.float64]:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(model_path=str(model)).get_signature_runner()
    key, sink = min(runner.get_output_details().items())
    outputs = []
    for row in rows:
        details = runner.get_input_details().items()
        inputs = {name: quantizing_peers.as_stored(row[name], detail) for name, detail in details}
        outputs.append(runner(**inputs)[key].ravel())
    scale, zero_point = sink["quantization"]
    return np.asarray((np.array(outputs, np.float64) - zero_point) * (scale or 1), np.float64)


def cosine(got: NDArray[np.float64], expected: NDArray[np.float64], are_logits: bool) -> float:
    """Logits mean the same whatever is added to all of a row."""
    if are_logits:
        got, expected = (rows - rows.mean(1, keepdims=True) for rows in (got, expected))
    return float(np.vdot(got, expected) / np.linalg.norm(got) / np.linalg.norm(expected))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def benchmark(arguments: argparse.Namespace, scratch: pathlib.Path) -> None:
    original, result = scratch / "float.tflite", scratch / "result.tflite"
    convert = [arguments.pare, "convert", arguments.source, "-o", original]
    subprocess.run(convert, check=True, capture_output=True)
    rows = rows_of(arguments.test)
    expected = first_outputs(original, rows)
    pare = [arguments.pare, "quantize", arguments.source, "-o", result]
    pare += ["--data", arguments.calibration, "--type"]
    commands = {f"Pare {flags}": [*pare, *flags.split()] for flags in PARE_FLAGS}
    job = {"source": arguments.source, "samples": arguments.calibration}
    job |= {"float": original, "result": result}
    for name in PEERS:
        python = arguments.tensorflow if "TensorFlow" in name else arguments.edge_quantizer
        if python:
            commands[name] = [python, __file__, name, json.dumps(job, default=str)]
    print(f"{'':32}{'cosine':>8}{'agreement':>11}{'size':>7}{'CPU s':>7}")
    for name, command in commands.items():
        result.unlink(missing_ok=True)
        start = cpu_seconds()
        if not quantizing_peers.succeeds(command, f"{name:32}"):
            continue
        seconds = cpu_seconds() - start
        got = first_outputs(result, rows)
        agreement = np.mean(got.argmax(1) == expected.argmax(1))
        print(
            f"{name:32}{cosine(got, expected, arguments.logits):8.4f}"
            f"{f'{agreement:.1%}' if arguments.logits else '-':>11}"
            f"{result.stat().st_size / original.stat().st_size:7.3f}{seconds:7.0f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    path = pathlib.Path
    parser.add_argument("source", type=path, help="a SavedModel with one signature")
    parser.add_argument("calibration", type=path, help="an .npz file of samples")
    parser.add_argument("test", type=path, help="an .npz file of other samples")
    parser.add_argument("--logits", action="store_true", help="the output scores classes")
    quantizing_peers.run(parser, benchmark, PEERS)


if __name__ == "__main__":
    main()
