"""Each flag that a command's help offers changes what it does, or a complaint names it.

The flags come from the help, so a new one fails here until it has a value below.
"""

import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import PARE, pare
from small_models import Graph

# Two spellings of one thing, or speed and the form of the results, which other tests cover.
HARMLESS = {"--help", "--threads", "--config", "--json"}
VALUES = {
    "--against": "other.tflite", "--against-backend": "xnnpack", "--all-layers": "",
    "--allocation": "uniform", "--allow-custom-ops": "", "--allow-float": "", "--augment": "flip",
    "--backend": "reference", "--batch": "4", "--bits": "4", "--node": "second=float",
    "--sequence": "", "--begin-step": "1", "--bgr": "", "--block": "4x1",
    "--budget": "multiplies", "--checkpoint": "x.npy", "--class-order": "sorted", "--crop": "0.5",
    "--data": "samples.npy", "--distill": "0.3", "--end-step": "2", "--equalize": "on",
    "--expect": ".", "--file-column": "1", "--frequency": "2", "--initial-sparsity": "0.1",
    "--input": "x=1,32", "--input-type": "uint8", "--junit": "junit.xml", "--label-column": "2",
    "--label-offset": "1", "--labels": "labels.npy", "--layer-sparsity": "third=0.1",
    "--layers": "third", "--max-bytes": "10", "--max-drop": "0=0", "--max-error": "0",
    "--max-rms": "0", "--mean": "3", "--min-agreement": "1", "--min-sparsity": "0.5",
    "--min-top1": "0.5", "--momentum": "0.5", "--moving-averages": "", "--nodes": "",
    "--optimizer": "sgd", "--output": "third", "--output-type": "uint8", "--pattern": "2:4",
    "--per-tensor": "", "--plain": "", "--power": "2", "--profile": "", "--range": "2,3",
    "--range-search": "on", "--rate": "0.1", "--rate-schedule": "linear", "--report": "page.html",
    "--samples": "7", "--save-layer": "layer", "--schedule": "constant", "--seed": "5",
    "--set": "x=1", "--signature": "call", "--skip": "second", "--sparsity": "0.2", "--std": "2",
    "--steps": "2", "--strict": "", "--tags": "serve", "--target": "xnnpack",
    "--temperature": "5", "--type": "dynamic", "--verify": "", "--metric": "cosine",
    "--minutes": "1", "--save-weights": "weights.npz", "--structured": "",
    "--teacher": "other.tflite", "--validation": "samples.npy", "--validation-labels": "labels.npy",
    "--author": "A", "--class-names": "names.txt", "--description": "D", "--license": "L",
    "--model-version": "2", "--name": "N", "--names-for": "0", "--replace": "", "--to-rgb": "",
    "--sample-rate": "8000", "--top": "2", "--factor": "0", "--no-factor": "",
}  # fmt: skip
# Each line with the flags that it uses, although they change nothing for this model.
LINES = {
    "convert model.tflite -o out": set(),
    "sparsify model.tflite -o out": set(),
    "run model.tflite x.npy -o results": {"--strict"},
    "inspect model.tflite": set(),
    "metadata model.tflite -o out": {"--replace"},
    "prune model.tflite -o out --sparsity 0.1": {"--budget", "--allocation"},
    "quantize model.tflite -o out --type float16": {"--all-layers", "--seed"},
    "quantize model.tflite -o out --type dynamic --data samples.npy": {"--all-layers"},
    "eval model.tflite --data samples.npy --against other.tflite": {"--strict"},
    "verify model.tflite --against other.tflite": {"--against-backend"},
    "verify model.tflite --expect .": set(),
    "verify model.tflite --max-bytes 1000000 --backend reference": set(),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("flags"), np.random.default_rng(0)
    for name in ("other", "model"):
        g = Graph()
        y = g.input([1, 32])
        for layer in ("first", "second", "third", "last"):
            y = g.dense(y, random.normal(size=(32, 32)) / 5, name=layer)
        g.save(folder / f"{name}.tflite", y)
    np.save(folder / "samples.npy", random.normal(size=(100, 32)).astype("f4"))
    np.save(folder / "labels.npy", random.integers(0, 32, 100))
    (folder / "names.txt").write_text("name\n" * 32)
    for name in ("x", "in0", "out0"):
        np.save(folder / f"{name}.npy", random.normal(size=(1, 32)).astype("f4"))
    return folder


def outcome(project, scratch, words):
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(project, scratch)
    done = subprocess.run([PARE, *words], cwd=scratch, capture_output=True, text=True)
    files = {path: path.read_bytes() for path in scratch.rglob("*") if path.is_file()}
    return done.stderr, (done.returncode, done.stdout, files)


@pytest.mark.parametrize("line", LINES)
def test_each_flag_is_used_or_named(line, project, tmp_path):
    words = line.split()
    offered = re.findall(r"^  (?:-\w,)?(--[a-z0-9-]+)", pare(words[0], "--help").stdout, re.M)
    usual_log, usual = outcome(project, tmp_path / "run", words)
    assert usual[0] != 2, usual_log
    ignored = set()
    for flag in set(offered) - HARMLESS - set(words):
        log, result = outcome(project, tmp_path / "run", [*words, flag, *VALUES[flag].split()])
        if result == usual and flag not in log and log == usual_log:
            ignored.add(flag)
    assert ignored <= LINES[line]


def test_flags_that_ask_for_another_result_are_refused_and_tuning_flags_warn(project, tmp_path):
    line = ["quantize", "model.tflite", "-o", "out", "--type", "float16"]
    log, (code, _, _) = outcome(project, tmp_path / "run", [*line, "--output", "third"])
    assert code == 2 and "--output has no effect on a .tflite file" in log
    log, (code, _, _) = outcome(project, tmp_path / "run", [*line, "--rate", "0.1"])
    assert code == 0 and "warning: --rate has no effect without --steps" in log
