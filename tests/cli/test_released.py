"""What an earlier release wrote opens whole, and what its docs show still works."""

import json

import numpy as np
import pytest
from examples import RELEASED, blocks, make_project, run_script, script_of
from harness import assert_close, pare, pare_json, run_pare, run_stock
from small_models import Stored, metadata_of

STOCK = np.load(RELEASED / "stock.npz")
PAGES = [page for page in sorted(RELEASED.glob("examples/*.md")) if blocks(page, "sh")]
# The steps that CHANGELOG.md gives, for the examples that need one.
UPGRADES = {"performance.md": ("--block 4x1", "--block 4x1 --max-drop 100")}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("project"))


@pytest.mark.parametrize("name", ["sparse", "uint8", "zero_signs"])
def test_a_file_runs_and_is_saved_again_whole(name, tmp_path):
    old, dense, again = RELEASED / f"{name}.tflite", tmp_path / "dense", tmp_path / "again"
    pare("densify", old, "-o", dense)
    pare("sparsify", dense, "-o", again)
    assert metadata_of(old).items() <= metadata_of(again).items()
    for given, expected in zip(STOCK[f"{name}_in"], STOCK[f"{name}_out"], strict=True):
        assert_close(run_pare(old, [given], tmp_path, "--backend", "reference"), [expected])
        assert_close(run_stock(again, [given], delegate=False), [expected])


@pytest.mark.parametrize("name", ["sparse", "uint8"])
def test_stored_preprocessing_is_used(name, project):
    model = RELEASED / f"{name}.tflite"
    assert json.loads(metadata_of(model)["pare_preprocessing"])["range"] == [0, 1]
    data = ["--data", project / "photos", "--labels", project / "labels.txt"]
    stored = pare_json("eval", model, *data)["top1"]
    assert stored == pare_json("eval", model, *data, "--range=0,1")["top1"]
    assert stored > pare_json("eval", model, *data, "--range=-1,1")["top1"]


def test_the_signs_of_zeros_come_back(tmp_path):
    assert "pare.zero_signs.v1" in metadata_of(RELEASED / "zero_signs.tflite")
    pare("densify", RELEASED / "zero_signs.tflite", "-o", tmp_path / "dense")
    dense = Stored(tmp_path / "dense")
    weights = dense.values(dense.operands("FULLY_CONNECTED")[0][1])
    assert weights.tobytes() == STOCK["zero_signs_weights"].tobytes()


def test_a_recipe_prunes_the_same_layers_as_far(project):
    recipe = RELEASED / "recipe.toml"
    pare("prune", "model.tflite", "-o", "new.tflite", "--config", recipe, cwd=project)

    def zeros(path):
        return {layer["name"]: layer["sparsity"] for layer in pare_json("inspect", path)["layers"]}

    assert zeros(project / "new.tflite") == pytest.approx(
        zeros(RELEASED / "sparse.tflite"), abs=0.01
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    script = script_of(page)
    if page.name in UPGRADES:
        script = script.replace(*UPGRADES[page.name])
    run_script(script, page, tmp_path)
