"""`pare compress`: from a budget to a file, its recipe and its plots."""

import pathlib
import signal
import subprocess
import time

import numpy as np
import pytest
from fashion import top1
from harness import PARE, pare, pare_json, refused, run_stock
from networks import picture_network, pictures, weights
from small_models import Graph, Stored


def beside(out, suffix):
    return pathlib.Path(f"{out}.{suffix}")


def test_the_file_beats_single_lines_and_its_recipe_makes_it_again(dense, data, out, tmp_path):
    budget = [*data, "--max-drop", 5, "--samples", 240]
    report = pare_json("compress", dense, "-o", out, *budget)
    assert report["bytes"] == out.stat().st_size and report["check"]["passed"]
    assert top1(out) > top1(dense) - 0.08
    assert report["settings"] in [trial["settings"] for trial in report["trials"]]
    assert any(trial["settings"].get("structured") for trial in report["trials"])
    for kind in ("uint8", "dynamic"):
        pare("quantize", dense, "-o", tmp_path / "single.tflite", "--type", kind, *budget)
        assert out.stat().st_size < (tmp_path / "single.tflite").stat().st_size
    measured = [trial for trial in report["trials"] if not trial["refusal"]]
    assert beside(out, "html").read_text().count("<circle") == 2 * len(measured)
    assert not beside(out, "resume").exists()
    again = tmp_path / "again.tflite"
    report = pare_json("compress", dense, "-o", again, "--config", beside(out, "toml"))
    assert len(report["trials"]) == 1 and again.read_bytes() == out.read_bytes()


@pytest.fixture
def delicate(tmp_path):
    """One small layer has huge weights that cancel, which 8 bits cannot hold."""
    g, random = Graph(), np.random.default_rng(0)
    first = weights(random, 64, 128)
    x = g.dense(g.input([1, 128]), np.concatenate([first, first]), name="twins")
    huge = 100 * weights(random, 32, 64)
    cancelling = np.hstack([huge + weights(random, 32, 64), -huge])
    x = g.dense(x, cancelling, name="delicate")
    for name, shape in (("widen", (512, 32)), ("narrow", (128, 512))):
        x = g.dense(x, weights(random, *shape), name=name)
    np.save(tmp_path / "x.npy", random.normal(size=(400, 128)).astype("float32"))
    model = g.save(tmp_path / "m.tflite", g.op("RESHAPE", [x, [1, 4, 4, 8]], [1, 4, 4, 8]))
    return ["compress", model, "-o", tmp_path / "out.tflite", "--data", tmp_path / "x.npy"]


def test_only_the_layers_that_need_it_keep_finer_weights(delicate, out):
    report = pare_json(*delicate, "--max-drop", 5)
    mixes = [t for t in report["trials"] if t["within_budget"] and "node" in t["settings"]]
    assert min(mixes, key=lambda t: t["bytes"])["settings"]["node"][0] == "delicate=float16"
    sizes = [
        trial["bytes"] for trial in report["trials"] if trial["settings"] == {"type": "float16"}
    ]
    assert out.stat().st_size < 0.65 * sizes[0]
    x = np.random.default_rng(1).normal(size=(1, 128)).astype("float32")
    got, wanted = run_stock(out, [x])[0], run_stock(delicate[1], [x])[0]
    assert np.linalg.norm(got - wanted) < 0.1 * np.linalg.norm(wanted)


def test_a_size_alone_asks_for_the_least_loss(delicate, out):
    most = 0.6 * delicate[1].stat().st_size
    report = pare_json(*delicate, "--max-bytes", most)
    assert report["settings"] == {"type": "float16"} and out.stat().st_size <= most


def test_a_budget_that_cannot_be_met_writes_nothing(delicate, out):
    message = pare(*delicate, "--max-bytes", 100, "--max-drop", 5, code=1).stderr
    assert "the smallest file within the limit" in message
    assert not any(path.exists() for path in (out, beside(out, "toml"), beside(out, "html")))
    assert "resuming after" in pare(*delicate, "--max-bytes", 1e6, "--max-drop", 5).stderr


def test_a_killed_search_resumes_to_the_same_bytes(delicate, out):
    line = [*map(str, delicate), "--max-drop", "5"]
    with subprocess.Popen([PARE, *line], stderr=subprocess.DEVNULL) as process:
        while not beside(out, "resume").exists() and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGKILL)
    assert not out.exists()
    assert "resuming after" in pare(*line).stderr
    resumed = out.read_bytes()
    assert "resuming" not in pare(*line).stderr and out.read_bytes() == resumed


def test_a_target_keeps_to_what_it_runs(out, tmp_path):
    np.save(tmp_path / "x.npy", pictures(100))
    flags = ["--data", tmp_path / "x.npy", "--max-drop", 30, "--target", "stock-hexagon"]
    report = pare_json("compress", picture_network(tmp_path / "m.tflite"), "-o", out, *flags)
    assert {trial["settings"]["type"] for trial in report["trials"]} <= {"uint8", "int8"}
    assert "float32" not in Stored(out).types()


def test_refusals_name_the_cause(delicate, out):
    assert "Give --data" in refused(*delicate[:4])
    assert "without --type" in refused(*delicate, "--bits", 4)
    assert "five samples" in refused(*delicate, "--samples", 4)
    beside(out, "toml").write_text("max-drop = 5\n")
    assert "would replace" in refused(*delicate, "--config", beside(out, "toml"))
