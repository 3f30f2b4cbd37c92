"""prune and quantize write only what is within --max-drop, by a measure that suits each output."""

import stat

import numpy as np
import pytest
from harness import pare, pare_json, refused
from quantized import quantize, real_outputs
from small_models import Graph, options

RANDOM = np.random.default_rng(0)
WIDTH = 32
SAMPLES, UNSEEN = np.split(RANDOM.normal(size=(4000, WIDTH)).astype("f4"), [2000])
HIDDEN = [RANDOM.normal(size=shape) / 6 for shape in [(64, WIDTH), (64, 64), (64, 64)]]
LAST = RANDOM.normal(size=(10, 64)) / 6


def logits(g, x):
    for weights in HIDDEN:
        x = g.dense(x, weights, activation="RELU")
    return g.dense(x, LAST, name="logits")


def softmax(g, x):
    return g.op("SOFTMAX", [x], g.graph.tensors[x].shape, options("Softmax", beta=1.0), name="p")


@pytest.fixture
def model(tmp_path):
    g = Graph()
    return g.save(tmp_path / "model.tflite", logits(g, g.input([1, WIDTH])))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"


def data(folder, count, labels=None):
    np.save(folder / "samples.npy", SAMPLES[:count])
    if labels is None:
        return ["--data", folder / "samples.npy"]
    np.save(folder / "labels.npy", labels[:count])
    return ["--data", folder / "samples.npy", "--labels", folder / "labels.npy"]


def classes(model, rows):
    return real_outputs(model, rows)[0].argmax(-1).ravel()


def points_lost(result, source):
    return 100 * np.mean(classes(result, UNSEEN) != classes(source, UNSEEN))


def losses(report):
    return {loss["output"]: loss for loss in report["check"]["outputs"]}


def test_without_samples_a_ruined_model_is_not_written(model, out):
    out.write_bytes(b"earlier")
    done = pare("prune", model, "-o", out, "--sparsity", 0.9, code=1)
    assert "seeded inputs" in done.stderr and "--data" in done.stderr
    assert out.read_bytes() == b"earlier" and len(list(out.parent.iterdir())) == 2
    assert not pare("prune", model, "-o", out, "--sparsity", 0.1).stderr
    assert points_lost(out, model) < 10
    pare("prune", model, "-o", out, "--sparsity", 0.9, "--max-drop", 100)
    assert points_lost(out, model) > 40


def test_the_rejected_result_is_kept_as_privately_as_its_source(model, out, tmp_path):
    model.chmod(0o600)
    command = ["prune", model, "-o", out, "--sparsity", 0.98, *data(tmp_path, 500)]
    report = pare_json(*command, code=1)
    kept = tmp_path / "out.tflite.rejected"
    assert (report["file"], report["rejected"]) == (None, str(kept)) and not out.exists()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600
    rejected = kept.read_bytes()
    pare(*command, "--max-drop", 100)
    assert out.read_bytes() == rejected and not kept.exists()


def test_an_earlier_rejected_result_does_not_pass_for_this_run_s(model, out, tmp_path):
    stale = tmp_path / "out.tflite.rejected"
    stale.write_bytes(b"earlier")
    pare("prune", model, "-o", out, "--sparsity", 0.98, code=1)
    assert not stale.exists() and not out.exists()


def test_the_reported_loss_and_its_bound_hold_on_new_samples(model, out, tmp_path):
    report = pare_json("prune", model, "-o", out, "--sparsity", 0.6, *data(tmp_path, 2000))
    loss = losses(report)["logits"]
    assert loss["measure"] == "agreement" and loss["points_lost"] < loss["at_most"]
    assert points_lost(out, model) == pytest.approx(loss["points_lost"], abs=5)


@pytest.mark.parametrize("count", [1, 4])
def test_no_score_comes_from_the_fitted_samples(model, count):
    _, report = quantize(model, "int8", "--max-drop", 99, samples=SAMPLES[:count])
    assert report["agreement"] is None and "seeded" in report["check"]["basis"]


def test_a_limit_that_the_samples_cannot_prove_fails(model, out, tmp_path):
    command = ["prune", model, "-o", out, "--sparsity", 0.05, "--max-drop", 2]
    assert "cannot show" in pare(*command, *data(tmp_path, 40), code=1).stderr
    pare(*command, *data(tmp_path, 2000))


@pytest.mark.parametrize("limit", [3, 10])
def test_a_search_holds_on_new_samples(model, out, tmp_path, limit):
    report = pare_json("prune", model, "-o", out, "--max-drop", limit, *data(tmp_path, 2000))
    assert report["sparsity"] > 0.1 and points_lost(out, model) < 1.5 * limit


def test_labels_judge_only_if_the_source_gets_them_right(model, out, tmp_path):
    right = classes(model, SAMPLES)
    command = ["prune", model, "-o", out, "--sparsity", 0.3]
    assert "guessing" in refused(*command, *data(tmp_path, 500, (right + 3) % 10))
    assert losses(pare_json(*command, *data(tmp_path, 500, right)))["logits"]["measure"] == "top-1"
    weak = np.where(np.arange(len(right)) % 5 == 0, right, (right + 3) % 10)
    assert losses(pare_json(*command, *data(tmp_path, 500, weak)))["logits"]["measure"] != "top-1"


def test_every_output_counts_and_can_have_its_own_limit(out, tmp_path):
    g = Graph()
    x = g.input([1, WIDTH])
    model = g.save(tmp_path / "m", g.dense(x, LAST[:, :WIDTH], name="first"), logits(g, x))
    command = ["prune", model, "-o", out, "--sparsity", 0.97, *data(tmp_path, 500)]
    found = losses(pare_json(*command, code=1))
    assert found["first"]["passed"] and not found["logits"]["passed"]
    for name in ("logits", "1", "log*"):
        pare(*command, "--max-drop", f"{name}=100")
    assert "first, logits" in refused(
        *command[:3], tmp_path / "no", *command[4:], "--max-drop", "x=1"
    )


def test_a_regression_is_not_judged_by_its_largest_value(out, tmp_path):
    g = Graph()
    offsets = 1000.0 + 100 * np.arange(10)
    y = g.op("ADD", [logits(g, g.input([1, WIDTH])), offsets], [1, 10], options("Add"), name="y")
    command = ["prune", g.save(tmp_path / "m", y), "-o", out, *data(tmp_path, 500)]
    report = pare_json(*command, "--sparsity", 0.95, code=1)
    assert report["held_out"]["agreement"] == 1 and report["held_out"]["relative_error"] < 0.01
    pare(*command, "--sparsity", 0.3)


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("scores", [1, 40])
def test_scores_that_are_lost_beside_boxes_fail(tmp_path, scores, channels_first):
    rows, g = 200, Graph()
    x = g.input([rows, WIDTH])
    shares = g.dense(
        x, RANDOM.normal(size=(4 + scores, WIDTH)) / 4, np.array([0.0] * 4 + [-4] * scores)
    )
    shares = g.op("LOGISTIC", [shares], [rows, 4 + scores])
    y = g.op(
        "MUL", [shares, np.array([640.0] * 4 + [1] * scores)], [rows, 4 + scores], options("Mul")
    )
    if channels_first:
        y = g.op("TRANSPOSE", [y, [1, 0]], [4 + scores, rows])
    shape = [1, *g.graph.tensors[y].shape]
    model = g.save(tmp_path / "m.tflite", g.op("RESHAPE", [y, shape], shape, name="y"))
    samples = RANDOM.normal(size=(60, rows, WIDTH)).astype("f4")
    result, report = quantize(model, "int8", samples=samples, code=1)
    assert losses(report)["y"]["part"] == ("column 4" if scores == 1 else "columns 4 to 43")
    assert not result.exists() and report["relative_error"] < 0.05
    quantize(model, "dynamic", samples=samples)


def test_a_constant_answer_fails_although_it_mostly_agrees(out, tmp_path):
    g = Graph()
    weights = np.zeros((2, WIDTH))
    weights[1] = RANDOM.uniform(0.9, 1.1, WIDTH) / np.sqrt(WIDTH)
    y = softmax(g, g.dense(g.input([1, WIDTH]), weights, np.array([1.5, 0])))
    command = ["prune", g.save(tmp_path / "m", y), "-o", out, "--layers", "*", "--sparsity", 0.999]
    report = pare_json(*command, *data(tmp_path, 1000), code=1)
    assert report["held_out"]["agreement"] > 0.85
    assert losses(report)["p"]["measure"] == "constant answer"


def test_allow_float_frees_a_slice_of_unlike_columns(tmp_path):
    g = Graph()
    x = g.input([1, WIDTH])
    prices, shares = (g.op("SLICE", [x, [0, start], [1, 16]], [1, 16]) for start in (0, 16))
    parts = (
        g.dense(prices, RANDOM.normal(size=(1, 16)) / 1000),
        g.dense(shares, RANDOM.normal(size=(1, 16))),
    )
    model = g.save(tmp_path / "m.tflite", g.op("ADD", parts, [1, 1], options("Add")))
    samples = SAMPLES * np.repeat([1000, 1], 16).astype("f4")
    flags = ["--input-type", "float", "--output-type", "float", "--max-drop", 5]
    quantize(model, "int8", *flags, samples=samples, code=1)
    result, report = quantize(model, "int8", *flags, "--allow-float", samples=samples)
    assert {node["op"] for node in report["exceptions"]} == {"SLICE"}
    got, want = (real_outputs(path, samples[:200])[0] for path in (result, model))
    assert np.linalg.norm(got - want) < 0.05 * np.linalg.norm(want)


def test_without_samples_a_detector_is_judged_before_its_suppression(out, tmp_path):
    rows, g = 20, Graph()
    x = g.input([rows, WIDTH])
    boxes = g.dense(x, RANDOM.normal(size=(4, WIDTH)), name="boxes")
    scores = g.op("LOGISTIC", [g.dense(x, LAST[:1, :WIDTH], np.array([-9.0]))], [rows, 1])
    scores = g.op("RESHAPE", [scores, [rows]], [rows], name="scores")
    limits = [np.array(5, "i4"), np.array(0.5), np.array(0.5)]
    chosen, count = g.tensor([5], dtype="int32"), g.tensor([], dtype="int32")
    g.node("NON_MAX_SUPPRESSION_V4", [boxes, scores, *limits], [chosen, count])
    model = g.save(tmp_path / "m.tflite", chosen, count)
    assert not real_outputs(model, SAMPLES[:rows].reshape(1, rows, WIDTH))[1].any()
    command = ["prune", model, "-o", out, "--layers", "boxes", "--sparsity"]
    assert not losses(pare_json(*command, 0.9, code=1))["boxes"]["passed"]
    pare(*command, 0.1)
