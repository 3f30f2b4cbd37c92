"""Times Pare and its peers in turns with stock LiteRT, and prints their speed-ups over it.

Needs ai-edge-litert and numpy, and openvino for that peer. The folder is one that
scripts/make_benchmark_models.py wrote. Exits with 1 if a target is missed, or an output is wrong.
"""

import argparse
import functools
import math
import multiprocessing
import pathlib
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
import runtimes

Opener = Callable[[pathlib.Path, runtimes.Arrays, int], runtimes.Runtime]

# Geometric means on one thread, and on more.
LEAST_MEANS = {"float": 1.05, "dynamic": 1.1, "int8": 1.6}
LEAST_MEAN_WITH_THREADS = 1.0
LEAST_FOR_ANY_FILE = 0.9
LEAST_SHARE_OF_BEST_BACKEND = 0.9
MOST_START_COST = 1.25
FLOAT_TOLERANCE = 1e-3
# Pruned to 80% and timed against stock on the dense file: the network, type, block and target.
SPARSE_CASES = [
    ("mobilenet_v1", "float", "1x1", 2.4),
    ("mobilenet_v1", "float", "4x1", 3.0),
    ("mobilenet_v1", "int8", "1x4", 3.0),
    ("minilm", "float", "4x1", 2.0),
    ("vit", "float", "4x1", 2.0),
]
# Inside stock: for any dense file, and for MobileNet v1 at 80% zeros.
LEAST_WITH_DELEGATE = 1 / 1.05
LEAST_SPARSE_WITH_DELEGATE = 2.2
BACKENDS = ("auto", "simd", "xnnpack")
FEWEST_TURNS = 3
SECONDS_PER_TURN = 0.03


def opener_of(name: str, build: pathlib.Path) -> Opener:
    if name in BACKENDS:
        return functools.partial(runtimes.Pare, runtimes.PareLibrary(build), name)
    if name == "delegate":
        return functools.partial(runtimes.Stock, delegate=build / "libpare_delegate.so")
    return runtimes.Stock if name == "stock" else runtimes.OpenVino


def least_seconds(opened: dict[str, runtimes.Runtime], seconds: float) -> dict[str, float]:
    """All take turns, so that all meet the same noise."""
    least, end, turns = dict.fromkeys(opened, math.inf), time.perf_counter() + seconds, 0
    while turns < FEWEST_TURNS or time.perf_counter() < end:
        turns += 1
        for name, runtime in opened.items():
            turn_start = time.perf_counter()
            while (start := time.perf_counter()) < turn_start + SECONDS_PER_TURN:
                runtime.run()
                least[name] = min(least[name], time.perf_counter() - start)
    return least


def error_of(runtime: runtimes.Runtime, stock: runtimes.Runtime) -> float:
    for side in runtime, stock:
        side.run()
    got, wanted = (np.frombuffer(side.first_output(), np.float32) for side in (runtime, stock))
    return float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))


def speed_ups(
    model: pathlib.Path, baseline: pathlib.Path, names: list[str], options: argparse.Namespace
) -> dict[str, float]:
    """Over stock on `baseline`. Prints the file's row."""
    inputs = runtimes.inputs_for(model)
    opened = {
        name: opener_of(name, options.build)(model, inputs, options.threads) for name in names
    }
    error = error_of(opened[names[0]], runtimes.Stock(model, inputs, 1))
    # Other files have roundings that any difference flips, and that later layers then amplify.
    if model.stem.startswith("float") and not error <= FLOAT_TOLERANCE:
        sys.exit(f"{model}: the output is off by {error:.2g}")
    opened["stock"] = runtimes.Stock(baseline, inputs, options.threads)
    least = least_seconds(opened, options.seconds)
    ratios = {name: least["stock"] / least[name] for name in names}
    columns = "".join(f"  {name} {ratio:5.2f}" for name, ratio in ratios.items())
    print(f"{label_of(model):28} stock {1e3 * least['stock']:8.2f} ms{columns}  error {error:.0e}")
    return ratios


def label_of(model: pathlib.Path) -> str:
    return f"{model.parent.name}/{model.stem}"


def is_met(what: str, value: float, least: float = 0, most: float = math.inf) -> bool:
    met = least <= value <= most
    print(
        f"{what}: {value:.2f}, against {least or most:.3g}{'' if met else '  MISSED'}", flush=True
    )
    return met


def dense_files(options: argparse.Namespace) -> dict[str, list[pathlib.Path]]:
    files = {
        kind: sorted(options.folder.glob(f"{options.only}/{kind}.tflite")) for kind in LEAST_MEANS
    }
    if not any(files.values()):
        sys.exit(f"{options.folder} has no such networks")
    return {kind: models for kind, models in files.items() if models}


def time_dense(options: argparse.Namespace) -> list[bool]:
    names, verdicts = ["auto", *options.beside], []
    for kind, models in dense_files(options).items():
        rows = [speed_ups(model, model, names, options) for model in models]
        means = {name: statistics.geometric_mean(row[name] for row in rows) for name in names}
        print(*(f"{kind}, mean of {name}: {means[name]:.2f}" for name in options.beside), sep="\n")
        if options.threads > 1:
            verdicts.append(is_met(f"{kind}, mean", means["auto"], LEAST_MEAN_WITH_THREADS))
            continue
        shares = (row["auto"] / row[name] for row in rows for name in names if name in BACKENDS)
        verdicts += [
            is_met(f"{kind}, mean", means["auto"], LEAST_MEANS[kind]),
            is_met(f"{kind}, slowest", min(row["auto"] for row in rows), LEAST_FOR_ANY_FILE),
            is_met(f"{kind}, share of the best backend", min(shares), LEAST_SHARE_OF_BEST_BACKEND),
        ]
    return verdicts


def pruned(build: pathlib.Path, folder: pathlib.Path, kind: str, block: str) -> pathlib.Path:
    source, model = folder / "float.tflite", folder / f"{kind}_{block}.tflite"
    if model.exists():
        return model

    def pare(*words: object) -> None:
        command = [build / "pare", *words, "--max-drop=100"]
        subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)

    floats = folder / f"float_{block}.tflite"
    pare("prune", source, "-o", floats, "--sparsity=0.8", "--block", block)
    if kind == "int8":
        np.save(folder / "sample.npy", runtimes.inputs_for(source)[0])
        ends = ("--input-type=float", "--output-type=float")
        pare("quantize", floats, "-o", model, "--type=int8", "--data", folder / "sample.npy", *ends)
    return model


def time_sparse(options: argparse.Namespace) -> list[bool]:
    verdicts = []
    for name, kind, block, least in SPARSE_CASES:
        folder = options.folder / name
        if folder in options.folder.glob(options.only):
            model = pruned(options.build, folder, kind, block)
            ratios = speed_ups(model, folder / f"{kind}.tflite", ["auto"], options)
            verdicts.append(is_met(label_of(model), ratios["auto"], least))
    return verdicts


def time_delegate(options: argparse.Namespace) -> list[bool]:
    def speed_up(model: pathlib.Path) -> float:
        return speed_ups(model, model, ["delegate"], options)["delegate"]

    verdicts = []
    for kind, models in dense_files(options).items():
        ratios = [speed_up(model) for model in models]
        print(f"{kind} inside stock, mean: {statistics.geometric_mean(ratios):.2f}")
        verdicts.append(is_met(f"{kind} inside stock, slowest", min(ratios), LEAST_WITH_DELEGATE))
    folder = options.folder / "mobilenet_v1"
    for block in ("1x1", "4x1") if folder in options.folder.glob(options.only) else ():
        model = pruned(options.build, folder, "float", block)
        what = f"{label_of(model)} inside stock"
        verdicts.append(is_met(what, speed_up(model), LEAST_SPARSE_WITH_DELEGATE))
    return verdicts


def memory_in_kilobytes(field: str) -> int:
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0])


def cost_of_start(
    name: str, build: pathlib.Path, model: pathlib.Path, inputs: runtimes.Arrays
) -> tuple[float, int]:
    """Seconds from the file's name to the first result, and the growth of the peak memory."""
    opener = opener_of(name, build)
    pathlib.Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = memory_in_kilobytes("VmRSS"), time.perf_counter()
    runtime = opener(model, inputs, 1)
    runtime.run()
    return time.perf_counter() - start, memory_in_kilobytes("VmHWM") - before


def time_starts(options: argparse.Namespace) -> list[bool]:
    times, peaks = [], []
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["runtimes"])
    with processes.Pool(1, maxtasksperchild=1) as fresh:
        for model in (model for models in dense_files(options).values() for model in models):
            job = (options.build, model, runtimes.inputs_for(model))
            turns = [
                [fresh.apply(cost_of_start, (name, *job)) for name in ("auto", "stock")]
                for _ in range(FEWEST_TURNS)
            ]
            ours, theirs = (min(costs) for costs in zip(*turns, strict=True))
            times.append(ours[0] / theirs[0])
            peaks.append(ours[1] / theirs[1])
            print(
                f"{label_of(model):28} stock {1e3 * theirs[0]:6.1f} ms {theirs[1] / 1e3:6.1f} MB"
                f"  Pare's time {times[-1]:.2f}, memory {peaks[-1]:.2f}"
            )
    for what, ratios in ("time to the first result", times), ("peak memory", peaks):
        print(f"{what}, mean: {statistics.geometric_mean(ratios):.2f}")
    return [
        is_met("time to the first result, worst", max(times), most=MOST_START_COST),
        is_met("peak memory, worst", max(peaks), most=MOST_START_COST),
    ]


PARTS = {
    "dense": time_dense,
    "sparse": time_sparse,
    "delegate": time_delegate,
    "start": time_starts,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path, help="the build folder")
    parser.add_argument("folder", type=pathlib.Path, help="holds the networks, and gets more files")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--only", default="*", help="a pattern for the networks' names")
    parser.add_argument("--beside", nargs="+", choices=[*BACKENDS[1:], "openvino"], default=[])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2, help="to spend on each file")
    options = parser.parse_args()
    verdicts = [verdict for part in options.parts for verdict in PARTS[part](options)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
