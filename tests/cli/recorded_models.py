"""The cases in testdata/models.tar.xz: whole models, with outputs from Keras and TensorFlow."""

import atexit
import json
import os
import pathlib
import shutil
import tarfile
import tempfile

import numpy as np
from harness import TESTDATA, assert_close, pare

FOLDER = pathlib.Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, FOLDER)
with tarfile.open(os.environ.get("PARE_RECORDED_MODELS", TESTDATA / "models.tar.xz")) as archive:
    archive.extractall(FOLDER)


class Case:
    def __init__(self, name):
        self.settings = json.loads((FOLDER / name / "case.json").read_text())
        self.source = FOLDER / name / self.settings["source"]
        stored = np.load(FOLDER / name / "values.npz")

        def side(prefix):
            return [stored[key] for key in stored if key.rstrip("0123456789") == prefix]

        # Each is a signature, its inputs and its outputs.
        self.calls = [
            (key, side(f"{i}_in"), side(f"{i}_out"))
            for i, key in enumerate(self.settings["signatures"])
        ]

    def converted(self, folder, *flags):
        keys = dict.fromkeys(self.settings["signatures"])
        chosen = [word for key in keys for word in ("--signature", key)]
        pare("convert", self.source, "-o", folder / "model.tflite", *chosen, *flags)
        return folder / "model.tflite"

    def check(self, got, expected):
        assert len(got) == len(expected)
        for place, (a, b) in enumerate(zip(got, expected, strict=True)):
            try:
                if b.dtype.kind == "S":
                    assert np.asarray(a).tolist() == b.tolist()
                else:
                    assert_close([np.asarray(a)], [b], self.settings.get("tolerance", 1e-4))
            except AssertionError as error:
                raise AssertionError(f"output {place}: {error}") from None


def names(pattern):
    return sorted(path.name for path in FOLDER.glob(pattern))


def call_stock(interpreter, inputs):
    """Resizes even what the file declares fixed, as apps do with the batch."""
    details = interpreter.get_input_details()
    for detail, values in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != values.shape:
            interpreter.resize_tensor_input(detail["index"], values.shape)
    interpreter.allocate_tensors()
    for detail, values in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def call_signature(interpreter, key, inputs):
    runner = interpreter.get_signature_runner(key)
    outputs = runner(**dict(zip(sorted(runner.get_input_details()), inputs, strict=True)))
    return [outputs[name] for name in sorted(outputs)]


def stacked(calls):
    """Each array of all calls, along a new first axis."""
    return [np.stack(arrays) for arrays in zip(*calls, strict=True)]
