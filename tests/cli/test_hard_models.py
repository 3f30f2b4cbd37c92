"""What 8 bits cannot hold, and what training has put in a model, judged in stock LiteRT."""

import numpy as np
import pytest
from harness import pare, pare_json, refused, stock
from networks import (
    arithmetic,
    convolution,
    layer_norm,
    pictures,
    sentences,
    transformer,
    weights,
)
from quantized import quantize, real_outputs, stock_error
from recorded_models import Case
from small_models import Graph, Stored, options

FLOAT_ENDS = ("--input-type", "float", "--output-type", "float")


def rows(count, width, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width)).astype("float32")


def test_token_ids_in_floats_are_never_rounded(tmp_path):
    original = transformer(tmp_path / "m.tflite", ids="float32")
    samples, unseen = sentences(200, 0, "float32")[:, None], sentences(30, 1, "float32")
    model, _ = quantize(original, "int8", "--allow-float", samples=samples)
    assert stock(model).get_input_details()[0]["dtype"] == np.float32
    assert stock_error(model, original, unseen) < 0.025
    model, _ = quantize(original, "int8", "--max-drop", 100, samples=samples)
    assert stock(model).get_input_details()[0]["dtype"] == np.int32
    line = ["--type", "int8", "--input-type", "int8", "--data", original.with_suffix(".npy")]
    assert "holds indices" in refused("quantize", original, "-o", tmp_path / "out", *line)


@pytest.mark.parametrize("flags", [FLOAT_ENDS, ("--allow-float",)])
def test_scores_beside_boxes_survive(flags, tmp_path):
    random, g = np.random.default_rng(0), Graph()
    x = g.input([1, 32])
    boxes = g.dense(x, 200 * weights(random, 4, 32))
    scores = g.op("LOGISTIC", [g.dense(x, weights(random, 6, 32))], [1, 6])
    y = g.op("CONCATENATION", [boxes, scores], [1, 10], options("Concatenation", axis=1))
    original = g.save(tmp_path / "m.tflite", y)
    model, _ = quantize(original, "int8", *flags, samples=rows(300, 32))
    got, expected = (real_outputs(path, rows(40, 32, 1))[0] for path in (model, original))
    assert np.abs(got - expected)[..., 4:].mean() < 0.01


def test_padded_rows_do_not_spoil_an_integer_layer_norm(tmp_path):
    def padded(count, seed):
        return rows(count * 8, 32, seed).reshape(count, 1, 8, 32) * (np.arange(8) < 5)[
            :, None
        ].astype("f4")

    g = Graph()
    original = g.save(tmp_path / "m.tflite", layer_norm(g, g.input([8, 32]), np.full(32, 1.5)))
    model, _ = quantize(original, "int8", samples=padded(100, 0))
    assert "float32" not in Stored(model).types()
    assert stock_error(model, original, padded(20, 1)) < 0.05


def test_a_softmax_over_many_likely_classes_stays_in_float(tmp_path):
    """The samples show few of the classes, so no class may get a range of its own."""
    g = Graph()
    logits = g.dense(g.input([1, 32]), weights(np.random.default_rng(0), 3000, 32))
    y = g.op("SOFTMAX", [logits], [1, 3000], options("Softmax", beta=1.0))
    original = g.save(tmp_path / "m.tflite", y)
    model, _ = quantize(original, "int8", "--allow-float", samples=rows(200, 32))
    assert stock_error(model, original, rows(20, 32, 1)) < 0.05


def test_an_embedding_is_judged_by_its_variance(tmp_path):
    g = Graph()
    x = g.dense(g.input([1, 64]), weights(np.random.default_rng(0), 256, 64))
    length = g.op(
        "SUM", [g.op("SQUARE", [x], [1, 256]), [1]], [1, 1], options("Reducer", keepDims=True)
    )
    y = arithmetic(g, "MUL", x, g.op("RSQRT", [length], [1, 1]), [1, 256])
    _, report = quantize(g.save(tmp_path / "m.tflite", y), "dynamic", samples=rows(200, 64))
    assert {loss["measure"] for loss in report["check"]["outputs"]} == {"variance"}


def test_one_huge_channel_does_not_take_a_uint8_layers_grid(tmp_path):
    """It saturates its ReLU6 whenever it is active, so equalization cannot touch it."""
    random, g, shape = np.random.default_rng(0), Graph(), (6, 6, 32)
    kernel, bias = random.normal(size=(1, 3, 3, 32)) / 3, np.ones(32)
    kernel[..., 0], bias[0] = 50, -2000
    x = convolution(g, g.input([1, *shape]), kernel, "RELU6", depthwise=True, bias=bias)
    y = convolution(g, x, weights(random, 16, 1, 1, 32), "NONE")
    original = g.save(tmp_path / "m.tflite", y)
    samples, unseen = 2 * pictures(200, 0, shape), 2 * pictures(20, 1, shape)
    model, report = quantize(original, "uint8", samples=samples)
    (trial,) = [trial for trial in report["trials"] if "outlier" in trial["step"]]
    assert trial["taken"] and trial["error_with"] < trial["error_without"] / 2
    assert stock_error(model, original, unseen) < 0.1


@pytest.mark.parametrize("scheme", ["int8", "uint8", "dynamic"])
def test_clusters_and_zeros_are_kept(scheme, tmp_path):
    random, g = np.random.default_rng(0), Graph()
    clustered = random.choice([0, -0.31, -0.12, 0.05, 0.23], (64, 32))
    x = g.dense(g.input([1, 32]), clustered, activation="RELU")
    original = g.save(tmp_path / "m.tflite", g.dense(x, weights(random, 32, 64)))
    model, _ = quantize(original, scheme, samples=rows(300, 32))
    stored = Stored(model)
    tensor = stored.operands("FULLY_CONNECTED")[0][1]
    values = stored.values(tensor)
    assert len(np.unique(values)) == 5
    assert np.array_equal(values == tensor.quantization.zeroPoint[0], clustered == 0)
    assert stock_error(model, original, rows(30, 32, 1)) < 0.04


@pytest.mark.parametrize("name", ["quantization_aware", "quantization_aware_depthwise"])
def test_aware_training_needs_no_samples(name, tmp_path):
    case = Case(f"{name}.keras2")
    pare("quantize", case.source, "-o", tmp_path / "small.tflite", "--type", "int8")
    assert "float32" not in Stored(tmp_path / "small.tflite").types()
    for _, (given,), (expected,) in case.calls:
        got = real_outputs(tmp_path / "small.tflite", given)[0].reshape(expected.shape)
        assert np.linalg.norm(got - expected) < 0.03 * np.linalg.norm(expected)


def test_seeded_inputs_judge_a_top_k_as_a_whole(tmp_path):
    """Its first column hardly varies, and pruning takes most of the little that it does."""
    g, matrix = Graph(), weights(np.random.default_rng(0), 8, 32)
    matrix[0] = [0.03] + [0.01] * 31
    x = g.dense(g.input([4, 32]), matrix, 10.0 * (np.arange(8) == 0))
    best = [g.tensor([4, 3]), g.tensor([4, 3], "int32")]
    g.node("TOPK_V2", [x, np.int32(3)], best)
    line = [g.save(tmp_path / "m.tflite", best[0]), "-o", tmp_path / "out", "--layers", "*"]
    report = pare_json("prune", *line, "--sparsity", 0.15)
    assert [loss["part"] for loss in report["check"]["outputs"]] == [None]
    constant = pare_json("prune", *line, "--sparsity", 0.3, code=1)["check"]["outputs"][0]
    assert (constant["part"], constant["measure"]) == ("column 0", "constant answer")
