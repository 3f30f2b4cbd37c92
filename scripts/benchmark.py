"""Times Pare in turns with stock LiteRT and MNN, and prints Pare's and MNN's speed-up over stock.

Needs ai-edge-litert, MNN and numpy. The networks come from scripts/make_benchmark_models.py.
Exits with 1 if a target is missed.
"""

import argparse
import dataclasses
import json
import pathlib
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

# The least time in ms of several runs.
Timer = Callable[[], float]

RUNS_PER_TURN = 12
LEAST_FOR_ANY_MODEL = 0.8
LEAST_GAIN_FROM_TWO_THREADS = 1.6
# Name, pruning blocks, type, and the targets for v1 and v2.
VARIANTS = [
    ("float32 dense", None, "float32", (0.95, 0.95)),
    ("float32 80%", "1x1", "float32", (2.2, 1.9)),
    ("float32 80% 4x1", "4x1", "float32", (3.0, 2.3)),
    ("int8 dense", None, "int8", (1.3, 1.2)),
    ("int8 80% 1x4", "1x4", "int8", (3.0, 2.0)),
]


@dataclasses.dataclass
class Case:
    name: str
    model: pathlib.Path
    # What stock runs: the dense model of the same type.
    baseline: pathlib.Path
    target: float


def run(*command: object) -> str:
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def derive(pare: str, dense: pathlib.Path, block: str | None, kind: str) -> pathlib.Path:
    """Prunes and quantizes, unless an earlier run left the result."""
    model = dense
    if block:
        model = dense.with_stem(f"{dense.stem}_{block}")
        if not model.exists():
            run(pare, "prune", dense, "-o", model, "--sparsity", 0.8, "--block", block)
    if kind == "float32":
        return model
    quantized = model.with_stem(f"{model.stem}_{kind}")
    if not quantized.exists():
        samples = dense.with_name("samples.npy")
        np.save(samples, np.random.default_rng(0).uniform(-1, 1, (4, 224, 224, 3)).astype("f"))
        run(pare, "quantize", model, "-o", quantized, "--type", kind, "--data", samples)
    return quantized


def standard_cases(pare: str, folder: pathlib.Path) -> list[Case]:
    cases = []
    for index, version in enumerate(["v1", "v2"]):
        dense = folder / f"mobilenet_{version}.tflite"
        for name, block, kind, targets in VARIANTS:
            model, baseline = derive(pare, dense, block, kind), derive(pare, dense, None, kind)
            cases.append(Case(f"{version} {name}", model, baseline, targets[index]))
    inception = folder / "inception_v3.tflite"
    return [*cases, Case("InceptionV3", inception, inception, LEAST_FOR_ANY_MODEL)]


def timer_of(invoke: Callable[[], Any]) -> Timer:
    def once() -> float:
        start = time.perf_counter()
        invoke()
        return 1000 * (time.perf_counter() - start)

    return lambda: min(once() for _ in range(RUNS_PER_TURN))


def pare_timer(pare: str, model: pathlib.Path, threads: int) -> Timer:
    command = [pare, "bench", model, "--json", "--threads", threads, "--runs", RUNS_PER_TURN]
    return lambda: float(json.loads(run(*command))["latency_ms"]["min"])


def stock_timer(model: pathlib.Path, threads: int) -> Timer:
    interpreter = Interpreter(model_path=str(model), num_threads=threads)
    interpreter.allocate_tensors()
    for detail in interpreter.get_input_details():
        values = np.random.default_rng(0).uniform(0, 1, detail["shape"])
        interpreter.set_tensor(detail["index"], values.astype(detail["dtype"]))
    return timer_of(interpreter.invoke)


def mnn_timer(pare: str, model: pathlib.Path, threads: int, folder: pathlib.Path) -> Timer | None:
    """None if MNN cannot convert or run the model."""
    converted = folder / f"{model.stem}.mnn"
    if not converted.exists():
        # MNN reads no sparse tensors; its converter finds the zeros itself.
        dense = folder / "densified.tflite"
        run(pare, "densify", model, "-o", dense)
        # Not the mnnconvert wrapper, which reports usage over the network.
        convert = "import sys, _tools; _tools.mnnconvert(sys.argv)"
        flags = ["-f", "TFLITE", "--modelFile", dense, "--MNNModel", converted]
        subprocess.run([sys.executable, "-c", convert, *map(str, flags)], capture_output=True)

    def in_child() -> float:
        command = [sys.executable, __file__, "--time-mnn", str(converted), str(threads)]
        done = subprocess.run(command, capture_output=True, text=True)
        found = [line for line in done.stdout.splitlines() if line.startswith("least ")]
        return float(found[0].split()[1]) if found else float("nan")

    return in_child if converted.exists() else None


def time_mnn(model: str, threads: int) -> None:
    """Runs in a process of its own, since MNN crashes on some models."""
    import MNN

    interpreter = MNN.Interpreter(model)
    session = interpreter.createSession({"numThread": threads, "precision": "high"})
    if interpreter.runSession(session) == 0:
        print("least", timer_of(lambda: interpreter.runSession(session))(), flush=True)


def measure(case: Case, options: argparse.Namespace) -> dict[tuple[str, int], float]:
    """The least time by runtime and threads. All take turns, so that all meet the same noise."""
    timers = {}
    for threads in options.threads:
        timers["stock", threads] = stock_timer(case.baseline, threads)
        timers["pare", threads] = pare_timer(options.pare, case.model, threads)
        mnn = not options.no_mnn and mnn_timer(options.pare, case.model, threads, options.folder)
        timers["mnn", threads] = mnn or (lambda: float("nan"))
    turns = [{key: timer() for key, timer in timers.items()} for _ in range(options.turns)]
    return {key: min(turn[key] for turn in turns) for key in timers}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pare", help="the executable")
    parser.add_argument("folder", type=pathlib.Path, help="holds the networks, and gets more files")
    parser.add_argument("models", type=pathlib.Path, nargs="*", help="time these instead")
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=10)
    parser.add_argument("--no-mnn", action="store_true")
    options = parser.parse_args()
    cases = [Case(path.stem, path, path, LEAST_FOR_ANY_MODEL) for path in options.models]
    missed = False
    print("| Model | Threads | Stock ms | Pare ms | Pare | MNN | Target |\n" + "|---" * 7 + "|")
    for case in cases or standard_cases(options.pare, options.folder):
        if options.only not in case.name:
            continue
        alone, least = None, measure(case, options)
        for threads in options.threads:
            ms = {name: least[name, threads] for name in ("stock", "pare", "mnn")}
            speedup = ms["stock"] / ms["pare"]
            met, target = True, ""
            if threads == 1:
                alone, met, target = ms["pare"], speedup >= case.target, str(case.target)
            elif threads == 2 and alone and case.name.startswith("v1"):
                met = alone / ms["pare"] >= LEAST_GAIN_FROM_TWO_THREADS
                target = f"{alone / ms['pare']:.2f} over one thread"
            missed = missed or not met
            print(
                f"| {case.name} | {threads} | {ms['stock']:.3f} | {ms['pare']:.3f} | {speedup:.2f}"
                f" | {ms['stock'] / ms['mnn']:.2f} | {target}{'' if met else ' MISSED'} |",
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time-mnn"]:
        time_mnn(sys.argv[2], int(sys.argv[3]))
    else:
        sys.exit(main())
