"""The commands as functions give the files that the tool gives."""

import os
import pathlib
import signal
import subprocess
import sys

import harness
import numpy as np
import pare
import pytest
from fashion import TEST_IMAGES, TEST_LABELS, assert_exact, top1
from small_models import Graph, options

IMAGES, LABELS = TEST_IMAGES[:60], TEST_LABELS[:60]
QUICK = {"type": "int8", "plain": True, "threads": 1}


@pytest.fixture(scope="module")
def model(project):
    return project / "model.tflite"


def by_the_tool(model, folder, **arrays):
    np.savez(folder / "samples.npz", **arrays)
    flags = ["--type=int8", "--plain", "--threads=1", "--data", folder / "samples.npz"]
    harness.pare("quantize", model, "-o", folder / "wanted.tflite", *flags)
    return (folder / "wanted.tflite").read_bytes()


def test_every_form_of_samples_gives_the_same_file(model, tmp_path):
    wanted = by_the_tool(model, tmp_path, x=IMAGES)

    def batches_of_one():
        reused = np.empty_like(IMAGES[:1])
        for reused[0] in IMAGES:
            yield [reused]

    uneven = ([batch] for batch in np.split(IMAGES, [7, 40]))
    for data in (IMAGES, {"x": IMAGES}, tmp_path / "samples.npz", list(IMAGES), uneven):
        assert pare.quantize(model, data=data, **QUICK).content == wanted
    got = pare.quantize(model.read_bytes(), representative_dataset=batches_of_one, **QUICK)
    assert got.content == wanted
    assert got.report["within_budget"]


def test_lists_follow_the_order_of_the_inputs_and_a_fixed_axis_is_no_batch(tmp_path):
    g = Graph()
    difference = g.op("SUB", [g.input([1, 4], "file"), g.input([4], "a")], [1, 4], options("Sub"))
    model = g.save(tmp_path / "m.tflite", difference)
    large, small = np.random.default_rng(0).normal(size=(2, 30, 4)).astype("f4") * [[[9]], [[1]]]
    large, small = large.astype("f4"), small.astype("f4")
    wanted = pare.quantize(model, data={"file": large, "a": small}, **QUICK).content
    pairs = [[x[None], y] for x, y in zip(large, small, strict=True)]
    for dataset in (pairs, [{"a": y, "file": x} for x, y in pairs]):
        assert pare.quantize(model, representative_dataset=dataset, **QUICK).content == wanted


def test_an_endless_generator_is_read_up_to_samples(model):
    def forever():
        while True:
            yield from IMAGES

    assert pare.quantize(model, representative_dataset=forever, samples=30, **QUICK).content
    pytest.raises(pare.Error, pare.quantize, model, data=forever, **QUICK).match("samples=N")


def test_a_chain_from_the_source(project, tmp_path):
    dense = pare.convert(project / "frozen.pb", verify=True)
    out = tmp_path / "-pruned file.tflite"
    pruned = pare.prune(dense, out, sparsity=0.5, data=IMAGES, labels=LABELS, structured=False)
    assert out.read_bytes() == pruned.content
    assert_exact(out, 0.5)
    assert top1(out) > 0.88
    assert pare.verify(pruned, against=dense, data=IMAGES, max_drop=20)["passed"]
    with pytest.raises(pare.CheckFailed, match="size") as failure:
        pare.verify(pruned, max_bytes=1000)
    assert not failure.value.report["passed"]


def test_compress(project, model):
    flags = {"range": (0, 1), "max_bytes": 200_000, "minutes": 0.1}
    assert len(pare.compress(model, data=project / "photos", **flags).content) <= 200_000


def test_errors_are_exceptions_and_leave_no_file(model, tmp_path):
    out = tmp_path / "out.tflite"
    with pytest.raises(pare.CheckFailed, match="points") as failure:
        pare.prune(model, out, sparsity=0.99)
    assert not failure.value.report["within_budget"]
    pytest.raises(pare.Error, pare.convert, tmp_path / "missing.pb", out).match("missing.pb")
    pytest.raises(pare.Error, pare.prune, model, out, sparsty=0.5).match("sparsty")
    pytest.raises(pare.Error, pare.quantize, model, out, data=[], **QUICK).match("no samples")
    ragged = [IMAGES[:1], IMAGES[:1, :20]]
    pytest.raises(pare.Error, pare.quantize, model, out, data=ragged, **QUICK).match("differ")
    pytest.raises(TypeError, pare.convert, 7, out)
    assert list(tmp_path.iterdir()) == []


INTERRUPTED = """
import pare, signal, sys
# A job in the background starts with this signal ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    pare.prune(*sys.argv[1:3], sparsity=0.5, data=sys.argv[3], range=(0, 1), steps=10**7)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_stops_the_tool_too(project, model, tmp_path):
    """Only Python gets the signal, as in a notebook."""
    words = [sys.executable, "-c", INTERRUPTED, model, tmp_path / "out.tflite", project / "photos"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as python:
        assert python.stderr.readline()
        tool = int(pathlib.Path(f"/proc/{python.pid}/task/{python.pid}/children").read_text())
        python.send_signal(signal.SIGINT)
        assert python.communicate(timeout=60)[0] == b"interrupted\n"
    pytest.raises(ProcessLookupError, os.kill, tool, 0)
    assert not (tmp_path / "out.tflite").exists()
