"""The cases in testdata/recorded: models with outputs recorded from TensorFlow."""

import json

import numpy as np
from harness import TESTDATA, pare

FOLDER = TESTDATA / "recorded"
CASES = json.loads((FOLDER / "cases.json").read_text())


def source(name):
    """The model's path, and the flags that convert it."""
    case = CASES[name]
    checkpoint = (
        ["--checkpoint", FOLDER / name / case["checkpoint"]] if "checkpoint" in case else []
    )
    return [FOLDER / name / case["model"], *case["flags"], *checkpoint]


def values(name):
    """The inputs and the outputs."""
    stored = np.load(FOLDER / name / "values.npz")
    counts = {side: sum(key.startswith(side) for key in stored) for side in ("in", "out")}
    return [[stored[f"{side}{i}"] for i in range(count)] for side, count in counts.items()]


def converted(name, folder):
    pare("convert", *source(name), "-o", folder / "model.tflite")
    return folder / "model.tflite"
