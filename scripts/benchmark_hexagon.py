#!/usr/bin/env python3
"""Counts the DSP packets of quantized models in the emulator, and checks each byte of output.

FOLDER holds the float models that make_benchmark_models.py writes. Exits 1 if a model is not wholly
on the DSP, differs from the reference kernels, or is over its budget.
"""

import argparse
import json
import pathlib
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Case:
    title: str
    source: str
    side: int = 224
    kind: str = "uint8"
    sparsity: float = 0
    # Whether the zeros are in the pattern that the DSP wants.
    is_aimed: bool = True
    budget: int | None = None


# The weights are random, so their accuracy means nothing.
ANY_LOSS = "--max-drop=100"
CASES = [
    Case("MobileNet v1 1.0 224, uint8", "mobilenet_v1", budget=9_000_000),
    # Two thirds of the dense model's packets.
    Case("The same, 80% pruned for the DSP", "mobilenet_v1", sparsity=0.8, budget=2_730_000),
    Case("The same, 80% unstructured", "mobilenet_v1", sparsity=0.8, is_aimed=False),
    Case("MobileNet v1 1.0 224, int8", "mobilenet_v1", kind="int8"),
    Case("MobileNet v2 1.0 224, uint8", "mobilenet_v2"),
    Case("The same, 80% pruned for the DSP", "mobilenet_v2", sparsity=0.8),
    Case("MobileNet v3 small 224, uint8", "mobilenet_v3_small"),
    Case("U-Net 128, uint8", "unet", side=128),
    Case("The same, 80% pruned for the DSP", "unet", side=128, sparsity=0.8),
    Case("InceptionV3 299, uint8", "inception_v3", side=299),
]


class Benchmark:
    def __init__(self, tool: pathlib.Path, scratch: pathlib.Path) -> None:
        self.tool = tool
        self.scratch = scratch

    def pare(self, *arguments: object) -> str:
        command = [str(word) for word in (self.tool, *arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
        return done.stdout

    def ask(self, *arguments: object) -> Any:
        return json.loads(self.pare(*arguments, "--json"))

    def quantize(self, case: Case, source: pathlib.Path) -> pathlib.Path:
        images = np.random.default_rng(0).uniform(-1, 1, (8, case.side, case.side, 3))
        np.save(self.scratch / "images.npy", images.astype(np.float32))
        np.save(self.scratch / "image.npy", images[:1].astype(np.float32))
        model = self.scratch / "model.tflite"
        if case.sparsity:
            aim = ["--target", "hexagon"] if case.is_aimed else []
            self.pare("prune", source, "-o", model, "--sparsity", case.sparsity, *aim, ANY_LOSS)
            source = model
        flags = ["--target", "hexagon", "--type", case.kind, "--data", self.scratch / "images.npy"]
        self.pare("quantize", source, "-o", model, *flags, "--plain", ANY_LOSS)
        return model

    def outputs(self, model: pathlib.Path, backend: str) -> list[bytes]:
        flags = ["-o", self.scratch / backend, "--backend", backend, "--strict"]
        result = self.ask("run", model, self.scratch / "image.npy", *flags)
        return [pathlib.Path(output["file"]).read_bytes() for output in result["outputs"]]

    def report(self, case: Case, source: pathlib.Path) -> bool:
        """Prints the case's row, and returns whether it passes."""
        model = self.quantize(case, source)
        exact = self.outputs(model, "hexagon") == self.outputs(model, "reference")
        bench = self.ask("bench", model, "--backend", "hexagon", "--strict")
        if not bench["emulated"]:
            sys.exit("Only the emulator counts packets. On a device, use `pare bench`.")
        packets, vector = (bench["counters"][name] for name in ("packets", "hvx_instructions"))
        (partition,) = self.ask("inspect", model, "--target", "hexagon")["partitions"]
        over = case.budget is not None and packets > case.budget
        budget = f"{case.budget:,}{' MISSED' if over else ''}" if case.budget else ""
        print(
            f"| {case.title} | {packets:,} | {budget} | {vector:,} "
            f"| {partition['multiplies'] / packets:.0f} | {'yes' if exact else 'NO'} |",
            flush=True,
        )
        return exact and not over


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, metavar="FOLDER")
    root = pathlib.Path(__file__).resolve().parent.parent
    parser.add_argument("--pare", type=pathlib.Path, default=root / "build/pare")
    options = parser.parse_args()
    print("| Model | Packets | Budget | HVX instructions | Multiplies per packet | Exact |")
    print("|---|---:|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options.pare, pathlib.Path(scratch))
        passes = [benchmark.report(c, options.folder / c.source / "float.tflite") for c in CASES]
    print("Counted under qemu-hexagon. Packets are not cycles, and give no latency.")
    sys.exit(0 if all(passes) else 1)


if __name__ == "__main__":
    main()
