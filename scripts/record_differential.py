#!/usr/bin/env python3
"""Records graphs and TensorFlow's outputs for them in testdata/differential.npz.

Set TF_ENABLE_ONEDNN_OPTS=0, since oneDNN has no softmax of so many axes.
"""

import argparse
import pathlib
from typing import Any

import numpy as np
import tensorflow as tf
from recording import random_chains, stock_limits
from recording.differential import Case

v1 = tf.compat.v1
TARGET = pathlib.Path(__file__).resolve().parents[1] / "testdata/differential.npz"


def record(case: Case) -> dict[str, Any]:
    with tf.Graph().as_default() as graph, v1.Session() as session:
        inputs, flags = [], []
        for i, values in enumerate(case.inputs):
            shape = [None if axis in case.dynamic else n for axis, n in enumerate(values.shape)]
            inputs.append(v1.placeholder(values.dtype, shape, f"in{i}"))
            flags += ["--input", f"in{i}={','.join(str(size or -1) for size in shape)}"]
        results = tf.nest.flatten(case.function(*inputs))
        outputs = [tf.identity(y, f"out{i}") for i, y in enumerate(results)]
        flags += [word for y in outputs for word in ("--output", y.op.name)]
        expected = session.run(outputs, dict(zip(inputs, case.inputs, strict=True)))
    return {
        "graph": np.frombuffer(graph.as_graph_def().SerializeToString(), np.uint8),
        "flags": np.array(flags),
        "quantizes": np.array(case.quantizes),
        **{f"in{i}": values for i, values in enumerate(case.inputs)},
        **{f"out{i}": values for i, values in enumerate(expected)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0:60", metavar="A:B", help="of the random graphs")
    parser.add_argument("-o", "--output", type=pathlib.Path, default=TARGET)
    arguments = parser.parse_args()
    seeds = range(*map(int, arguments.seeds.split(":")))
    cases = stock_limits.cases() | {f"seed_{n}": random_chains.case(n) for n in seeds}
    arrays = {
        f"{name}/{key}": values
        for name, case in cases.items()
        for key, values in record(case).items()
    }
    np.savez_compressed(arguments.output, **arrays)


if __name__ == "__main__":
    main()
