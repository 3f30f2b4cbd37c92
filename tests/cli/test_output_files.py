"""No output replaces an input of another kind or another output, and no stale one survives."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import FASHION, pare
from small_models import Graph


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(FASHION, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    pare("freeze", "model.ckpt.meta", "-o", "frozen.pb")
    pare("convert", "frozen.pb", "-o", "model.tflite")
    (tmp_path / "recipe.toml").write_text("sparsity = 0.1\ndata = 'in0.npy'\n")
    (tmp_path / "link").symlink_to("frozen.pb")
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.png").write_bytes(b"a photo")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "convert frozen.pb -o frozen.pb",
        "convert frozen.pb -o link",
        "convert model.ckpt.meta -o model.ckpt.index",
        "convert model.ckpt.meta -o model.ckpt.data-00000-of-00001",
        "freeze model.ckpt.meta -o model.ckpt.meta",
        "freeze model.ckpt.meta -o checkpoint",
        "sparsify frozen.pb -o ./frozen.pb",
        "prune model.tflite --config recipe.toml -o recipe.toml",
        "prune model.tflite --config recipe.toml -o in0.npy",
        "quantize model.tflite --type int8 --data photos -o photos/a.png",
        "quantize model.tflite --type float16 -o new --report new",
        "inspect model.tflite --report model.tflite",
        "verify model.tflite --against frozen.pb --junit frozen.pb",
        "verify model.tflite --against frozen.pb --junit new --report new",
        "verify model.tflite --against frozen.pb --save-layer .",
        "verify frozen.pb --save-layer .",
        "verify model.tflite --expect . --report out0.npy",
        "toco --graph_def_file=frozen.pb --output_file=frozen.pb",
        "freeze_graph --input_meta_graph=model.ckpt.meta --output_node_names=probabilities"
        " --output_graph=model.ckpt.meta",
    ],
)
def test_nothing_is_replaced(project, line):
    before = contents(project)
    message = pare(*line.split(), code=2).stderr
    assert "would replace" in message or "would write" in message
    assert contents(project) == before


def test_a_model_may_be_changed_in_place(project):
    pare("freeze", "frozen.pb", "-o", "frozen.pb")
    size = (project / "model.tflite").stat().st_size
    pare("quantize", "model.tflite", "-o", "model.tflite", "--type", "float16")
    assert (project / "model.tflite").stat().st_size < 0.6 * size


@pytest.mark.parametrize("fault", [["--against", "absent"], ["--backend", "absent"], ["--typo"]])
def test_no_passing_report_survives_a_failed_run(project, fault):
    command = ["verify", "model.tflite", "--junit", "junit.xml", "--report", "page.html"]
    pare(*command, "--against", "frozen.pb")
    assert ElementTree.parse("junit.xml").getroot().get("failures") == "0"
    pare(*command, *fault, code=2)
    assert ElementTree.parse("junit.xml").getroot().get("failures") == "1"
    assert "Passed" not in (project / "page.html").read_text()


def test_run_leaves_no_earlier_outputs(tmp_path):
    def model(count):
        g = Graph()
        x = g.input([4])
        return g.save(tmp_path / "m", *(g.op("NEG", [x], [4]) for _ in range(count)))

    np.save(tmp_path / "x.npy", np.ones(4, "f4"))
    folder = tmp_path / "results"
    pare("run", model(3), tmp_path / "x.npy", "-o", folder)
    (folder / "outline.npy").write_text("mine")
    pare("run", model(1), folder / "out0.npy", "-o", folder)
    assert sorted(path.name for path in folder.iterdir()) == ["out0.npy", "outline.npy"]
    assert np.load(folder / "out0.npy").tolist() == [1] * 4
    pare("run", model(1), tmp_path / "absent.npy", "-o", folder, code=2)
    assert [path.name for path in folder.iterdir()] == ["outline.npy"]
