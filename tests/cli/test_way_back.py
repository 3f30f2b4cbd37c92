"""`prune --save-weights`. scripts/check_save_weights.py loads such files in TensorFlow itself."""

import shutil

import h5py
import numpy as np
import pytest
from harness import ANY_LOSS, FASHION, assert_close, pare, pare_json, refused, run_stock
from recorded_models import Case


@pytest.mark.parametrize("name", ["dense.keras3", "convolution_2d.keras2", "attention.keras2"])
def test_the_saved_variables_convert_to_the_pruned_model(name, out, tmp_path):
    case, archive = Case(f"{name}_h5"), tmp_path / "weights.npz"
    flags = ["--sparsity", 0.5, "--layers", "*", "--save-weights", archive, *ANY_LOSS]
    assert "warning" not in pare("prune", case.source, "-o", out, *flags).stderr
    saved, copy = dict(np.load(archive)), shutil.copy(case.source, tmp_path / "copy.h5")
    masks = {key.removesuffix("/mask"): saved.pop(key) for key in list(saved) if "/mask" in key}
    assert masks and all((mask == (saved[key] != 0)).all() for key, mask in masks.items())

    def load(path, stored):
        for key in [key for key in saved if path.removesuffix(":0").endswith(f"/{key}")]:
            assert stored.shape == saved[key].shape
            stored[...] = saved.pop(key)

    with h5py.File(copy, "r+") as file:
        file.visititems(load)
    assert not saved
    pare("convert", copy, "-o", tmp_path / "again.tflite")
    _, inputs, dense_outputs = case.calls[0]
    pruned = run_stock(out, inputs)
    assert_close(run_stock(tmp_path / "again.tflite", inputs), pruned)
    assert any(not np.allclose(a, b, atol=1e-2) for a, b in zip(pruned, dense_outputs, strict=True))


def test_layers_are_matched_by_their_variables(dense, out, tmp_path):
    source, archive = FASHION / "model.ckpt.meta", tmp_path / "weights.npz"
    flags = ["-o", out, "--sparsity", 0.2, "--save-weights", archive]
    pare("prune", source, *flags, *ANY_LOSS)
    variable = next(key for key in np.load(archive) if key.endswith("/mask")).removesuffix("/mask")
    out.unlink()
    assert "no way back" in refused("prune", dense, *flags)
    report = pare_json("prune", dense, *flags[:4], "--layers", variable, *ANY_LOSS)
    assert len(report["layers"]) == 1 and variable not in report["layers"][0]["name"]
