#!/usr/bin/env python3
"""Checks that real TensorFlow runs what `pare freeze` writes for each recorded model."""

import argparse
import json
import pathlib
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
import tensorflow as tf

ROOT = pathlib.Path(__file__).resolve().parent.parent
RECORDED = ROOT / "testdata/recorded"


def tensor_name(name: str) -> str:
    return name if ":" in name else f"{name}:0"


def matches(pare: pathlib.Path, folder: pathlib.Path, case: dict[str, Any]) -> bool:
    flags = case["flags"] + (["--checkpoint", folder] if "checkpoint" in case else [])
    with tempfile.TemporaryDirectory() as scratch:
        target = pathlib.Path(scratch) / "frozen.pb"
        command: list[Any] = [pare, "freeze", folder / case["model"], "-o", target, "--json"]
        ends = json.loads(subprocess.run(command + flags, check=True, capture_output=True).stdout)
        graph = tf.compat.v1.GraphDef.FromString(target.read_bytes())
    values = np.load(folder / "values.npz")
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        feed = {tensor_name(name): values[f"in{i}"] for i, name in enumerate(ends["inputs"])}
        outputs = session.run([tensor_name(name) for name in ends["outputs"]], feed)
    return all(np.allclose(got, values[f"out{i}"], atol=1e-5) for i, got in enumerate(outputs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pare", type=pathlib.Path, default=ROOT / "build/pare")
    pare = parser.parse_args().pare
    cases = json.loads((RECORDED / "cases.json").read_text())
    names = [name for name, case in cases.items() if not case["model"].endswith(".tflite")]
    names = [name for name in names if cases[name].get("runs_in_tensorflow", True)]
    failed = [name for name in names if not matches(pare, RECORDED / name, cases[name])]
    print(f"{len(names) - len(failed)} of {len(names)} frozen graphs match in TensorFlow", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
