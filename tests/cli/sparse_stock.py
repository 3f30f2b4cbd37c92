"""Stock LiteRT on an emulated CPU without AVX, where XNNPACK picks sparse kernels as on Arm."""

import os
import pickle
import platform
import subprocess
import sys

from harness import run_stock


class SparseStock:
    """One process serves all calls, since starting it takes seconds."""

    def __init__(self):
        emulator = ["qemu-x86_64", "-cpu", "Nehalem"] if platform.machine() == "x86_64" else []
        self.process = subprocess.Popen(
            [*emulator, sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # The environment may tell NumPy's BLAS to use kernels for the real CPU.
            env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"},
        )

    def run(self, model, inputs):
        """The outputs, or None if stock cannot load the model."""
        pickle.dump((model, inputs), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def close(self):
        self.process.communicate()


def serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek():
        try:
            outputs = run_stock(*pickle.load(sys.stdin.buffer))
        except RuntimeError:
            outputs = None
        pickle.dump(outputs, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
