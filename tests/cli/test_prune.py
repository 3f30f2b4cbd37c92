"""prune, sparsify and densify. Weights and accuracy are read through stock LiteRT."""

import signal
import subprocess
import time

import numpy as np
import pytest
from fashion import assert_exact, pruned_weights, top1, weights_of, zeros_in
from harness import (
    ANY_LOSS,
    FASHION,
    PARE,
    assert_close,
    pare,
    pare_json,
    refused,
    run_pare,
    run_stock,
)

IMAGE = np.load(FASHION / "in0.npy")[:1]


def test_magnitude_drops_exactly_the_smallest(dense, out, tmp_path):
    pare("prune", dense, "-o", out, "--sparsity", 0.77, *ANY_LOSS)
    assert_exact(out, 0.77)
    for before, after in zip(pruned_weights(dense), pruned_weights(out), strict=True):
        assert np.abs(before[after == 0]).max() <= np.abs(after[after != 0]).min()
        np.testing.assert_array_equal(before[after != 0], after[after != 0])
    assert out.stat().st_size < 0.4 * dense.stat().st_size
    assert_close(run_pare(out, [IMAGE], tmp_path), run_stock(out, [IMAGE]))


@pytest.mark.parametrize("rows,columns", [(4, 1), (1, 4), (2, 8)])
def test_blocks_are_whole(dense, out, rows, columns):
    pare("prune", dense, "-o", out, "--sparsity", 0.75, "--block", f"{rows}x{columns}", *ANY_LOSS)
    assert_exact(out, 0.75)
    for w in pruned_weights(out):
        blocks = (w == 0).reshape(len(w) // rows, rows, -1, columns)
        np.testing.assert_array_equal(blocks.all((1, 3)), blocks.any((1, 3)))


@pytest.mark.parametrize("steps", [None, 0, 10])
def test_two_of_four_at_every_level(dense, data, out, steps):
    flags = [] if steps is None else [*data, "--steps", steps]
    pare("prune", dense, "-o", out, "--pattern", "2:4", "--layers", "block2/point", *flags)
    weights = pruned_weights(out)
    assert ((weights[1] == 0).reshape(-1, 4).sum(1) == 2).all()
    assert zeros_in(weights) == weights[1].size // 2


def test_a_recipe_holds_flags_and_the_command_line_wins(dense, out, tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'sparsity = 0.9\nskip = ["block1"]\nbudget = "multiplies"\nrange = [0, 1]\njson = true\n'
        "[layer_sparsity]\nblock2_typo = 0.25\n"
    )
    assert "block2_typo" in refused("prune", dense, "-o", out, "--config", recipe)
    recipe.write_text(recipe.read_text().replace("block2_typo", '"block2/pointwise"'))
    report = pare_json("prune", dense, "-o", out, "--config", recipe, "--sparsity", 0.6)
    assert report["multiplies_skipped"] == pytest.approx(0.6, abs=1e-4)
    shares = [np.mean(w == 0) for w in pruned_weights(out)]
    assert shares[:2] == [0, 0.25] and min(shares[2:]) > 0.6
    for text, cause in [("sparsty = 0.5", "sparsty"), ("sparsity = ", "line 1")]:
        recipe.write_text(text)
        assert cause in refused("prune", dense, "-o", tmp_path / "no.tflite", "--config", recipe)


def test_refit_needs_no_labels(dense, data, out):
    pare("prune", dense, "-o", out, "--sparsity", 0.7, *ANY_LOSS)
    assert top1(out) < 0.8
    report = pare_json("prune", dense, "-o", out, "--sparsity", 0.7, *data[:2], "--max-drop", 10)
    assert_exact(out, 0.7)
    assert top1(out) > top1(dense) - 0.02
    assert report["held_out"]["samples"] == 300 and report["held_out"]["agreement"] > 0.9
    assert report["layers"][0]["sparsity"] < 0.5 < 0.7 < report["layers"][-1]["sparsity"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--distill", 0, "--optimizer", "sgd", "--schedule", "constant", "--allocation", "uniform"],
        ["--distill", 1, "--augment", "crop,flip", "--rate-schedule", "linear"],
    ],
)
def test_fine_tuning_recovers_accuracy(dense, data, out, flags):
    report = pare_json("prune", dense, "-o", out, "--sparsity", 0.8, "--steps", 200, *data, *flags)
    assert_exact(out, 0.8)
    assert top1(out) > 0.86
    assert (report["curve"][-1]["step"], report["curve"][-1]["sparsity"]) == (200, 0.8)


def test_max_drop_checks_and_searches(dense, data, out):
    command = ["prune", dense, "-o", out, *data[:2], "--layers", "block1/point", "--max-drop", 5]
    command += ["--steps", 1, "--rate", 0, "--schedule", "constant"]
    assert pare_json(*command, "--sparsity", 0.98, code=1)["drop"] > 5
    report = pare_json(*command)
    best = max(trial["sparsity"] for trial in report["trials"] if trial["drop"] <= 5)
    assert best - 0.1 < report["sparsity"] < best + 1e-3 and report["drop"] <= 5
    assert best < max(trial["sparsity"] for trial in report["trials"])


@pytest.mark.parametrize("flags", [[], ["--range=0,1"]])
@pytest.mark.parametrize("sparsity", [0.3, 0.5, 0.7, 0.8])
def test_without_samples_the_check_agrees_with_the_test_set(dense, out, sparsity, flags):
    command = ["prune", dense, "-o", out, "--sparsity", sparsity, *flags]
    pare(*command, *ANY_LOSS)
    pare(*command, code=int(top1(dense) - top1(out) > 0.2))


def test_a_killed_run_resumes_to_the_same_bytes(dense, data, out, tmp_path):
    flags = ["--sparsity", 0.8, "--steps", 250, "--allocation", "uniform", "--threads", 2, *data]
    state = tmp_path / "out.tflite.resume"
    with subprocess.Popen([PARE, *map(str, ["prune", dense, "-o", out, *flags])]) as process:
        while not state.exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert not out.exists()
    whole = tmp_path / "whole.tflite"
    whole.with_suffix(".tflite.resume").write_bytes(state.read_bytes()[:-1])
    assert "damaged" in pare("prune", dense, "-o", whole, *flags).stderr
    assert "resuming" in pare("prune", dense, "-o", out, *flags).stderr
    assert out.read_bytes() == whole.read_bytes() and not state.exists()


def test_negative_zeros_shrink_and_come_back(dense, out, tmp_path):
    """TF-MOT multiplies by its mask, which leaves -0.0 for negative weights."""
    content = dense.read_bytes()
    for w in pruned_weights(dense):
        masked = w * (np.abs(w) > np.quantile(np.abs(w), 0.8))
        assert np.signbit(masked[masked == 0]).any()
        content = content.replace(w.tobytes(), masked.tobytes())
    source, again = tmp_path / "masked.tflite", tmp_path / "again.tflite"
    source.write_bytes(content)
    pare("sparsify", source, "-o", out)
    pare("densify", out, "-o", again)
    assert out.stat().st_size < 0.38 * len(content)
    assert [w.tobytes() for w in weights_of(again)] == [w.tobytes() for w in weights_of(source)]
    assert_close(run_stock(out, [IMAGE]), run_stock(source, [IMAGE]))


@pytest.mark.parametrize("sparsity", [0.02, 0.2, 0.25])
def test_sparse_storage_is_never_larger(dense, out, sparsity):
    pare("prune", dense, "-o", out, "--sparsity", sparsity)
    assert out.stat().st_size <= dense.stat().st_size


@pytest.mark.parametrize("kind", ["float16", "dynamic", "int8", "uint8"])
def test_stock_runs_every_type_sparse(dense, data, out, tmp_path, kind):
    pruned, small, plain = (tmp_path / f"{name}.tflite" for name in ("pruned", "small", "plain"))
    pare(
        "prune",
        dense,
        "-o",
        pruned,
        "--sparsity",
        0.8,
        "--layers",
        "*",
        "--skip",
        "depthwise",
        *ANY_LOSS,
    )
    calibration = data[:2] if kind.endswith("int8") else []
    pare("quantize", pruned, "-o", small, "--type", kind, *calibration, *ANY_LOSS)
    pare("densify", small, "-o", plain)
    pare("sparsify", plain, "-o", out)
    assert out.stat().st_size < (1.001 if kind == "dynamic" else 0.7) * plain.stat().st_size
    assert [w.tobytes() for w in weights_of(out)] == [w.tobytes() for w in weights_of(plain)]
    image = IMAGE if not calibration else (IMAGE * 127).astype(kind)
    for delegate in (True, False):
        got, expected = (run_stock(model, [image], delegate)[0] for model in (out, plain))
        np.testing.assert_allclose(1.0 * got, expected, atol=8 if calibration else 0.02)

    if kind == "float16":
        pare("prune", small, "-o", out, "--sparsity", 0.9, *ANY_LOSS)
        assert_exact(out, 0.9)
        assert out.stat().st_size < small.stat().st_size
    else:
        message = refused("prune", small, "-o", tmp_path / "no.tflite", "--sparsity", 0.9)
        assert "`pare prune`, then `pare quantize`" in message


@pytest.mark.parametrize(
    "flags,cause",
    [
        ("", "--sparsity"),
        ("--sparsity 1", "below 1"),
        ("--sparsity 0.5 --block 4", "4x1"),
        ("--sparsity 0.8 --pattern 2:4", "2:4"),
        ("--sparsity 0.5 --steps 10", "--data"),
        ("--sparsity 0.5 --skip *", "--layers"),
        ("--sparsity 0.5 --steps 10 --end-step 11 DATA", "--end-step"),
        ("--sparsity 0.5 --steps 50 --rate 1000 --allocation uniform DATA", "diverged"),
    ],
)
def test_refusals_name_the_cause(dense, data, out, flags, cause):
    words = [part for word in flags.split() for part in (data if word == "DATA" else [word])]
    assert cause in refused("prune", dense, "-o", out, *words)
    assert not list(out.parent.iterdir())
