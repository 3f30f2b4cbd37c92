"""Fine-tuning after the one-shot result: its samples, its teachers, its bounds and its ranks."""

import os
import pathlib
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from fashion import assert_exact, fashion, pruned_weights, top1
from harness import ANY_LOSS, PARE, SANITIZERS, pare, pare_json, refused, run_stock
from networks import sentences, transformer, weights
from small_models import Graph, Stored


def test_few_photos_recover_more_than_the_refit(dense, data, out):
    line = ["prune", dense, "-o", out, "--sparsity", 0.97, *data[:2], "--samples", 300, *ANY_LOSS]
    pare(*line)
    refitted = top1(out, 10_000)
    report = pare_json(*line, "--steps", 600, "--batch", 8)
    assert_exact(out, 0.97)
    assert report["kept_step"] > 0 and report["held_out"]["samples"] == 60
    assert top1(out, 10_000) > refitted + 0.01


def test_a_wide_layer_keeps_its_refit_when_photos_are_few(dense, data, out, tmp_path):
    np.save(tmp_path / "images.npy", fashion("t10k", 50)[0])
    line = ["prune", dense, "-o", out, "--sparsity", 0.9, *data[:2], "--samples", 60, *ANY_LOSS]
    pare(*line)
    refitted = pruned_weights(out)
    report = pare_json(*line, "--steps", 40, "--batch", 8, "--validation", tmp_path / "images.npy")
    trained = pruned_weights(out)
    assert report["kept_step"] > 0 and (trained[0] != refitted[0]).any()
    assert (trained[-1] == refitted[-1]).all()


def test_the_last_wide_layers_are_refitted_after_the_training(dense, data, out, tmp_path):
    """If they were pruned before it, the first step would see their error."""
    line = ["prune", dense, "-o", out, *data[:2], "--samples", 35, "--steps", 1, *ANY_LOSS]
    line += ["--layer-sparsity", "block1/point=0.5"]
    losses = []
    for sparsity in (0.25, 0.875):
        report = pare_json(*line, "--layer-sparsity", f"block5/point={sparsity}")
        assert (pruned_weights(out)[-1] == 0).mean() == sparsity
        losses.append(report["curve"][0]["loss"])
    assert losses[0] == losses[1] > 0


def test_class_scores_hardly_count_when_photos_may_lack_classes(dense, data, out):
    def share_that_the_temperature_moves(samples):
        line = ["prune", dense, "-o", out, "--sparsity", 0.9, *data[:2], "--samples", samples]
        line += ["--steps", 1, "--batch", 32, *ANY_LOSS]
        cold, hot = (pare_json(*line, "--temperature", t)["curve"][0]["loss"] for t in (1, 8))
        return abs(hot - cold) / max(hot, cold)

    assert share_that_the_temperature_moves(30) < 0.5 * share_that_the_temperature_moves(200)


def test_training_that_harms_is_not_kept(dense, data, out):
    line = ["prune", dense, "-o", out, "--sparsity", 0.5, *data[:2], "--samples", 300]
    report = pare_json(*line, "--steps", 10, "--rate", 0.1, "--rate-schedule", "constant")
    assert (report["steps"], report["kept_step"]) == (10, 0)
    assert top1(out) > top1(dense) - 0.02


def test_a_validation_set_chooses_the_step(dense, data, out, tmp_path):
    """Training learns wrong labels, so it helps only if the validation set has the same."""
    images, labels = fashion("t10k", 100)
    np.save(tmp_path / "images.npy", images)
    np.save(tmp_path / "right.npy", labels)
    np.save(tmp_path / "wrong.npy", (labels + 1) % 10)
    np.save(tmp_path / "taught.npy", (np.load(data[3]) + 1) % 10)
    line = ["prune", dense, "-o", out, "--layer-sparsity", "block1/point=0.3"]
    line += [*data[:3], tmp_path / "taught.npy", "--rate", 0.02]
    line += ["--label-offset", 0, "--samples", 100, "--steps", 30, "--distill", 0, *ANY_LOSS]
    line += ["--validation", tmp_path / "images.npy", "--validation-labels"]
    assert pare_json(*line, tmp_path / "right.npy")["kept_step"] == 0
    assert pare_json(*line, tmp_path / "wrong.npy")["kept_step"] > 0


def test_minutes_end_the_training_early_and_on_target(dense, data, out):
    line = ["prune", dense, "-o", out, "--sparsity", 0.7, *data[:2], "--minutes", 0.05, *ANY_LOSS]
    for more in ([], ["--schedule", "polynomial"]):
        report = pare_json(*line, "--steps", 10**7, *more)
        assert 0 < report["steps"] < 10**7 == report["curve"][-1]["step"]
        assert_exact(out, 0.7)
    assert pare_json(*line, "--steps", 0)["method"] == "refit"
    assert_exact(out, 0.7)


@pytest.mark.parametrize(
    "more",
    [[], ["--data"], ["--data", "--steps", 20], ["--data", "--steps", 20, "--power", 2]],
    ids=["magnitude", "refit", "recovery", "schedule"],
)
def test_zeros_stay_when_pruning_again(dense, data, out, tmp_path, more):
    first = tmp_path / "first.tflite"
    pare("prune", dense, "-o", first, "--layer-sparsity", "block1/point=0.9", *ANY_LOSS)
    flags = [*data[:2], "--samples", 100, *more[1:]] if more else []
    report = pare_json("prune", first, "-o", out, "--sparsity", 0.6, *flags, *ANY_LOSS)
    assert_exact(out, 0.6)
    for before, after in zip(pruned_weights(first), pruned_weights(out), strict=True):
        assert not after[before == 0].any()
    present = np.mean(np.concatenate([w.ravel() for w in pruned_weights(first)]) == 0)
    assert all(point["sparsity"] >= present > 0 for point in report["curve"])


def regression(path, seed):
    g, random = Graph(), np.random.default_rng(seed)
    x = g.dense(g.input([1, 8]), weights(random, 64, 8), np.zeros(64), "RELU")
    x = g.dense(x, weights(random, 64, 64), np.zeros(64), "RELU")
    return g.save(path, g.dense(x, weights(random, 3, 64), np.zeros(3)))


def outputs_of(model, samples):
    return np.concatenate([run_stock(model, [x[None]])[0] for x in samples])


@pytest.mark.parametrize("way", ["teacher", "targets"])
def test_another_function_is_learnt(way, out, tmp_path):
    student, other = regression(tmp_path / "a.tflite", 0), regression(tmp_path / "b.tflite", 1)
    samples = np.random.default_rng(2).normal(size=(1100, 8)).astype("float32")
    wanted = outputs_of(other, samples)
    np.save(tmp_path / "x.npy", samples[100:])
    np.save(tmp_path / "y.npy", wanted[100:])
    flags = ["--teacher", other]
    if way == "targets":
        flags = ["--labels", tmp_path / "y.npy", "--distill", 0]
    flags += ["--data", tmp_path / "x.npy", "--steps", 1500, "--rate", 0.02]
    pare("prune", student, "-o", out, "--sparsity", 0.5, *flags, *ANY_LOSS)
    errors = outputs_of(out, samples[:100]) - wanted[:100]
    assert (errors**2).mean() < 0.1 * wanted.var(0).mean()


def test_a_teacher_needs_the_same_ends(dense, data, out, tmp_path):
    flags = [*data[:2], "--steps", 1, "--teacher", regression(tmp_path / "other.tflite", 0)]
    message = refused("prune", dense, "-o", out, "--sparsity", 0.5, *flags)
    assert "other.tflite: its inputs have the shapes" in message


def test_a_transformer_trains_its_embeddings_and_norms(out, tmp_path):
    source = transformer(tmp_path / "m.tflite")
    np.save(tmp_path / "x.npy", sentences(400))
    line = ["prune", source, "-o", out, "--sparsity", 0.7, "--layers", "*", *ANY_LOSS]
    line += ["--data", tmp_path / "x.npy"]
    refitted = pare_json(*line)["held_out"]["relative_error"]
    assert pare_json(*line, "--steps", 150)["held_out"]["relative_error"] < 0.97 * refitted
    before, after = Stored(source), Stored(out)
    for op, node, operand in (("GATHER", 0, 0), ("MUL", 1, 1)):
        old, new = (m.values(m.operands(op)[node][operand]) for m in (before, after))
        assert 0 < np.abs(new - old).max() < np.abs(old).max()


needs_mpi = pytest.mark.skipif(
    SANITIZERS or not (shutil.which("mpirun") and (PARE.parent / "libpare_mpi.so").exists()),
    reason="needs Open MPI, whose own leaks the sanitizers would report",
)
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
MPIRUN += ["--mca", "btl", "self,vader", "--mca", "pml", "ob1"]


def training_line(dense, data, out, steps):
    line = ["prune", dense, "-o", out, "--layer-sparsity", "block1/point=0.8", *data[:2]]
    line += ["--samples", 40, "--batch", 8, "--steps", steps, "--threads", 1, *ANY_LOSS]
    return [*map(str, line)]


@needs_mpi
def test_two_ranks_give_the_result_of_one(dense, data, out, tmp_path):
    alone = tmp_path / "alone.tflite"
    pare(*training_line(dense, data, alone, 20))
    line = [*MPIRUN, PARE, *training_line(dense, data, out, 20)]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert done.stderr.count("training on 2 ranks") == done.stdout.count("Pruned by") == 1
    for ours, theirs in zip(pruned_weights(out), pruned_weights(alone), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


@needs_mpi
def test_a_killed_rank_loses_no_saved_progress(dense, data, out, tmp_path):
    line = [*MPIRUN, PARE, *training_line(dense, data, out, 400)]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as launcher:
        while not (tmp_path / "out.tflite.resume").exists() and launcher.poll() is None:
            time.sleep(0.01)
        children = pathlib.Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
        os.kill(int(children.read_text().split()[-1]), signal.SIGKILL)
    assert launcher.returncode != 0 and not out.exists()
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "resuming after step" in done.stderr
    resumed = out.read_bytes()
    subprocess.run(line, capture_output=True, check=True)
    assert out.read_bytes() == resumed
