"""What the benchmarks of quantizers share. Each peer runs in a Python of its own."""

import argparse
import json
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

ROOT = pathlib.Path(__file__).resolve().parent.parent


def as_stored(values: Any, detail: dict[str, Any]) -> Any:
    """Real values in the type, and on the grid, of one of stock's inputs."""
    scale, zero_point = detail["quantization"]
    if scale:
        limits = np.iinfo(detail["dtype"])
        values = np.clip(np.rint(values / scale + zero_point), limits.min, limits.max)
    return values.astype(detail["dtype"])


def succeeds(command: list[Any], title: str) -> bool:
    """Runs a contender. If it fails, prints its row of the table."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{title}failed: {done.stderr.strip().splitlines()[-1:]}")
    return done.returncode == 0


def run(
    parser: argparse.ArgumentParser,
    benchmark: Callable[[argparse.Namespace, pathlib.Path], None],
    peers: Mapping[str, Callable[[Any], None]],
) -> None:
    """Runs the benchmark in a scratch folder, or one peer if given its name and its job."""
    if len(sys.argv) == 3 and sys.argv[1] in peers:
        peers[sys.argv[1]](json.loads(sys.argv[2]))
        return
    parser.add_argument("--pare", type=pathlib.Path, default=ROOT / "build/pare")
    parser.add_argument("--tensorflow", metavar="PYTHON", help="a Python that has tensorflow")
    parser.add_argument("--edge-quantizer", metavar="PYTHON", help="one that has ai-edge-quantizer")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(parser.parse_args(), pathlib.Path(scratch))
