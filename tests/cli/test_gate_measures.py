"""Each kind of output is judged by a measure that fails a ruined model, and passes a sound one."""

import numpy as np
import pytest
from harness import ANY_LOSS, pare, pare_json, refused
from quantized import quantize, real_outputs, stock_error
from small_models import Graph, options

RANDOM = np.random.default_rng(0)
WIDTH = 16
ROWS = RANDOM.uniform(-1, 1, (400, WIDTH)).astype("f4")
FIRST, SECOND = RANDOM.normal(size=(64, WIDTH)) / 3, RANDOM.normal(size=(64, 64)) / 6
HEAD = RANDOM.normal(size=(1, 64)) / 6
SCORES = (np.maximum(np.maximum(ROWS @ FIRST.T, 0) @ SECOND.T, 0) @ HEAD.T).ravel()


def trunk(g):
    x = g.dense(g.input([1, WIDTH]), FIRST, activation="RELU")
    return g.dense(x, SECOND, activation="RELU")


def sigmoid(path, gain, shift=0.0):
    g = Graph()
    logit = g.dense(trunk(g), gain * HEAD, np.array([shift - gain * np.median(SCORES)]))
    return g.save(path, g.op("LOGISTIC", [logit], [1, 1]))


@pytest.fixture
def data(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    return ["--data", tmp_path / "rows.npy"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"


def test_scores_beside_boxes_count_without_samples(tmp_path):
    boxes, scores = np.split(RANDOM.normal(size=(140, 64)), [80])
    for name, sign in (("right", 1), ("inverted", -1)):
        g = Graph()
        x = trunk(g)
        parts = (
            g.dense(x, 20 * boxes, np.full(80, 200.0)),
            g.op("LOGISTIC", [g.dense(x, sign * scores)], [1, 60]),
        )
        parts = [
            g.op("RESHAPE", [part, [1, 20, n]], [1, 20, n])
            for part, n in zip(parts, (4, 3), strict=True)
        ]
        g.save(
            tmp_path / name,
            g.op("CONCATENATION", parts, [1, 20, 7], options("Concatenation", axis=2)),
        )
    pare("quantize", tmp_path / "right", "-o", tmp_path / "half", "--type", "float16")
    pare("verify", tmp_path / "half", "--against", tmp_path / "right")
    report = pare_json("verify", tmp_path / "half", "--against", tmp_path / "inverted", code=1)
    assert report["outputs"][0]["rms_error"] < 0.05 and "column" in report["losses"][0]["part"]


def test_one_quiet_feature_of_an_embedding_is_no_part(data, tmp_path):
    weights, g = SECOND.copy(), Graph()
    weights[20] /= 1000
    model = g.save(tmp_path / "m.tflite", g.dense(trunk(g), weights))
    result, _ = quantize(model, "int8", *data)
    assert stock_error(result, model, ROWS) < 0.03


def test_a_constant_regression_fails_without_samples(out, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m", g.dense(trunk(g), HEAD, np.array([100.0])))
    assert (
        "no longer follows" in pare("prune", model, "-o", out, "--sparsity", 0.9999, code=1).stderr
    )
    pare("prune", model, "-o", out, "--sparsity", 0.2)


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_classifier_fails_on_a_rare_class(seed, out, tmp_path):
    g, threshold = Graph(), np.quantile(SCORES[:100], 0.9)
    logits = g.dense(trunk(g), np.vstack([0 * HEAD, 20 * HEAD]), np.array([0, -20 * threshold]))
    model = g.save(tmp_path / "m", g.op("SOFTMAX", [logits], [1, 2], options("Softmax", beta=1.0)))
    np.save(tmp_path / "x.npy", ROWS[:100])
    np.save(tmp_path / "y.npy", (SCORES[:100] > threshold).astype(int))
    flags = ["--data", tmp_path / "x.npy", "--labels", tmp_path / "y.npy", "--seed", seed]
    pare("prune", model, "-o", out, "--sparsity", 0.9999, *flags, code=1)


def test_a_forecast_is_not_failed_for_its_largest_value(tmp_path):
    g = Graph()
    model = g.save(
        tmp_path / "m.tflite", g.dense(trunk(g), HEAD + RANDOM.normal(size=(24, 64)) / 500)
    )
    result, report = quantize(model, "int8", samples=ROWS)
    got, expected = (real_outputs(path, ROWS)[0] for path in (result, model))
    assert np.mean(got.argmax(-1) != expected.argmax(-1)) > 0.2
    assert report["check"]["outputs"][0]["measure"] == "relative error"


def test_one_sigmoid_is_judged_by_its_decisions(data, tmp_path):
    model, shifted = sigmoid(tmp_path / "m", 1), sigmoid(tmp_path / "shifted", 1, 0.05)
    got, expected = (real_outputs(path, ROWS)[0] > 0.5 for path in (shifted, model))
    flags = ["--against", model, *data, "--min-agreement", 0.99, "--max-rms", 0.1]
    agreement = pare_json("verify", shifted, *flags, code=1)["outputs"][0]["agreement"]
    assert agreement == pytest.approx(np.mean(got == expected), abs=0.005)
    sure, shifted = sigmoid(model, 1000), sigmoid(shifted, 1000, 30)
    report = pare_json("eval", shifted, "--against", sure, *data)
    assert report["relative_error"] > 0.2 and report["agreement"] > 0.9
    pare("verify", shifted, "--against", sure, *data, "--max-drop", 20)


def test_a_model_that_scales_pixels_is_seeded_with_pixels(out, tmp_path):
    kernel, head = RANDOM.normal(size=(16, 3, 3, 3)) / 5, RANDOM.normal(size=(64, 16 * 8 * 8)) / 32
    losses = []
    for scale in (1, 255):
        g, steps = Graph(), options("Conv2D", strideH=2, strideW=2, fusedActivationFunction=1)
        x = g.op(
            "CONV_2D",
            [g.input([1, 16, 16, 3]), kernel / scale, -kernel.sum((1, 2, 3)) / 2],
            [1, 8, 8, 16],
            steps,
        )
        model = g.save(
            tmp_path / "m", g.dense(g.dense(g.op("RESHAPE", [x, [1, -1]], [1, 1024]), head), HEAD)
        )
        flags = ["--sparsity", 0.5, "--max-drop", 99, *["--range=0,1"] * (scale == 1)]
        losses.append(
            pare_json("prune", model, "-o", out, *flags)["check"]["outputs"][0]["points_lost"]
        )
    assert losses[0] > 1 and losses[1] == pytest.approx(losses[0], rel=0.01)


def test_verify_refuses_a_detector_that_finds_nothing(out, tmp_path):
    g = Graph()
    x = trunk(g)
    boxes = g.op("RESHAPE", [g.dense(x, SECOND), [16, 4]], [16, 4])
    scores = g.op("RESHAPE", [g.dense(x, SECOND[:16], np.full(16, -99.0)), [16]], [16])
    ends = [g.tensor([5], dtype="int32"), g.tensor([], dtype="int32")]
    g.node("NON_MAX_SUPPRESSION_V4", [boxes, scores, *map(np.array, (5, 0.5, 0.5))], ends)
    model = g.save(tmp_path / "m", *ends)
    pare("prune", model, "-o", out, "--sparsity", 0.99, *ANY_LOSS)
    assert "nothing was compared" in refused("verify", out, "--against", model)
