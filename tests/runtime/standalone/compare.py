"""Runs the command line of a run_model on the released files, and compares with stock's outputs."""

import pathlib
import subprocess
import sys

import numpy as np

FOLDER = pathlib.Path(__file__).resolve().parents[3] / "testdata/released/e2fa8ab"

recorded = np.load(FOLDER / "stock.npz")
for name in ("sparse", "uint8"):
    for backend in ("reference", "simd"):
        command = [*sys.argv[1:], FOLDER / f"{name}.tflite", backend]
        for given, expected in zip(recorded[f"{name}_in"], recorded[f"{name}_out"], strict=True):
            done = subprocess.run(
                command, input=given.tobytes(), stdout=subprocess.PIPE, check=True
            )
            got = np.frombuffer(done.stdout, expected.dtype).astype(float)
            # 8-bit kernels round in several ways, and the softmax widens a step of its input.
            tolerance = 1e-4 if expected.dtype == np.float32 else 8
            np.testing.assert_allclose(got, expected.ravel(), rtol=0, atol=tolerance)
        print(f"{name} on {backend} agrees with stock")
