"""`prune --structured`: smaller dense models, run in stock LiteRT."""

import numpy as np
import pytest
from harness import ANY_LOSS, pare, pare_json, refused, run_stock
from networks import arithmetic, convolution, layer_norm, pictures, weights
from small_models import Graph, Stored, options

SHAPE = (8, 8, 3)


def twinned(random, *shape):
    """The later output channels are the earlier ones again, half as large again."""
    half = weights(random, shape[0] // 2, *shape[1:])
    return np.concatenate([half, 1.5 * half])


def twin_layer(g, x, outputs, random, name, activation="RELU", size=3):
    kernel = twinned(random, outputs, size, size, g.graph.tensors[x].shape[3])
    return convolution(g, x, kernel, activation, name=name, bias=np.zeros(outputs))


def residual(g, x, random):
    inner = twin_layer(g, x, 32, random, "inner")
    x = arithmetic(g, "ADD", x, twin_layer(g, inner, 16, random, "last", "NONE"), [1, 8, 8, 16])
    return g.dense(g.op("RESHAPE", [x, [1, -1]], [1, 1024]), weights(random, 5, 1024))


def separable(g, x, random):
    half = weights(random, 1, 3, 3, 8) * 4
    x = convolution(g, x, np.concatenate([half, half], 3), depthwise=True, bias=np.zeros(16))
    x = twin_layer(g, x, 64, random, "pointwise", size=1)
    pooled = g.op("MEAN", [x, [1, 2]], [1, 64], options("Reducer"))
    return g.dense(pooled, weights(random, 5, 64))


def branching(g, x, random):
    gains = np.tile(random.uniform(1, 2, 8), 2)
    parts = [arithmetic(g, "MUL", x, gains, [1, 8, 8, 16]), twin_layer(g, x, 32, random, "wide")]
    joined = g.op("CONCATENATION", parts, [1, 8, 8, 48], options("Concatenation", axis=-1))
    padded = g.op("PAD", [joined, [[0, 0], [1, 1], [1, 1], [0, 0]]], [1, 10, 10, 48])
    return convolution(g, padded, weights(random, 4, 1, 1, 48), "NONE")


def build(path, body):
    g, random = Graph(), np.random.default_rng(0)
    stem = twin_layer(g, g.input([1, *SHAPE]), 16, random, "stem")
    return g.save(path, body(g, stem, random))


def multiplies(path):
    model, total = Stored(path), 0
    assert not any(tensor.sparsity for tensor in model.tensors)
    for node, op in zip(model.graph.operators, model.ops, strict=True):
        if op in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            positions = np.prod(model.tensors[node.outputs[0]].shape[:-1])
            total += np.prod(model.tensors[node.inputs[1]].shape) * positions
    return total


def error_between(model, source, samples):
    got, wanted = (
        np.array([run_stock(one, [x[None]])[0] for x in samples]) for one in (model, source)
    )
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted - wanted.mean(0))


@pytest.fixture
def line(tmp_path):
    np.save(tmp_path / "x.npy", pictures(200, shape=SHAPE))
    return ["-o", tmp_path / "out.tflite", "--structured", "--data", tmp_path / "x.npy"]


@pytest.mark.parametrize("body", [residual, separable, branching])
def test_channels_that_repeat_others_go_at_no_cost(body, line, tmp_path):
    source = build(tmp_path / "m.tflite", body)
    report = pare_json("prune", source, *line, "--sparsity", 0.5)
    assert report["sparsity"] == pytest.approx(1 - multiplies(line[1]) / multiplies(source))
    assert 0.5 <= report["sparsity"] < 0.6
    assert error_between(line[1], source, pictures(8, 1, SHAPE)) < 0.02


def test_minutes_end_the_training_of_a_narrowed_model(line, tmp_path):
    source = build(tmp_path / "m.tflite", residual)
    report = pare_json(
        "prune", source, *line, "--sparsity=0.5", "--minutes=0.05", "--steps=9999999"
    )
    assert 0 < report["steps"] < 9999999
    assert multiplies(line[1]) <= 0.5 * multiplies(source)
    assert error_between(line[1], source, pictures(8, 1, SHAPE)) < 0.02


def test_an_op_that_mixes_channels_pins_its_group(line, tmp_path):
    def body(g, x, random):
        mixed = g.op("REVERSE_V2", [x, [3]], [1, 8, 8, 16])
        wide = twin_layer(g, mixed, 32, random, "wide")
        return convolution(g, wide, weights(random, 4, 1, 1, 32), "NONE")

    source = build(tmp_path / "m.tflite", body)
    assert "at most 0.8" in refused("prune", source, *line, "--sparsity", 0.95)
    assert "none of its channels" in refused(
        "prune", source, *line, "--sparsity", 0.3, "--skip", "wide"
    )
    report = pare_json("prune", source, *line, "--sparsity", 0.4)
    assert [group["name"] for group in report["structure"]["groups"]] == ["wide"]
    assert error_between(line[1], source, pictures(8, 1, SHAPE)) < 0.02


def test_a_block_that_adds_next_to_nothing_goes_whole(line, tmp_path):
    g, random, shape = Graph(), np.random.default_rng(0), [1, 8, 8, 16]
    x = convolution(g, g.input([1, *SHAPE]), weights(random, 16, 3, 3, 3))
    for name, gain in (("idle", 1e-3), ("busy", 1)):
        inner = convolution(g, x, weights(random, 16, 1, 1, 16), name=f"{name}/1")
        inner = convolution(g, inner, weights(random, 16, 3, 3, 16), name=f"{name}/2")
        branch = convolution(g, inner, gain * weights(random, 16, 1, 1, 16), "NONE")
        x = arithmetic(g, "ADD", x, branch, shape)
    source = g.save(tmp_path / "m.tflite", x)
    report = pare_json("prune", source, *line, "--sparsity", 0.46, "--report", tmp_path / "page")
    assert "Removed channels" in (tmp_path / "page").read_text()
    left = {group["name"]: group["channels"] for group in report["structure"]["groups"]}
    assert left == {"idle/1": 0, "idle/2": 0}
    assert Stored(line[1]).ops.count("CONV_2D") == 4
    assert error_between(line[1], source, pictures(8, 1, SHAPE)) < 0.01


def attention(path, is_fused, tokens=6, width=32, heads=4):
    """Nothing reads the second and the last head, nor half of the neurons."""
    g, random, rows = Graph(), np.random.default_rng(0), [tokens, width]
    split = [heads, tokens, width // heads]
    x = g.op("RESHAPE", [g.input([1, *rows]), rows], rows)
    if is_fused:
        parts = [g.tensor(rows) for _ in range(3)]
        fused = g.dense(x, weights(random, 3 * width, width), name="query")
        g.node("SPLIT", [np.int32(1), fused], parts, options("Split", numSplits=3))
    else:
        parts = [
            g.dense(x, weights(random, width, width), name=n) for n in ("query", "key", "value")
        ]
    by_head = [tokens, heads, width // heads]
    query, key, value = (
        g.op("TRANSPOSE", [g.op("RESHAPE", [part, by_head], by_head), [1, 0, 2]], split)
        for part in parts
    )
    square = [heads, tokens, tokens]
    scores = g.op("BATCH_MATMUL", [query, key], square, options("BatchMatMul", adjY=True))
    scores = arithmetic(g, "ADD", scores, random.normal(size=square), square)
    shares = g.op("SOFTMAX", [scores], square, options("Softmax", beta=0.3))
    mixed = g.op("BATCH_MATMUL", [shares, value], split, options("BatchMatMul"))
    merged = g.op("RESHAPE", [g.op("TRANSPOSE", [mixed, [1, 0, 2]], by_head), rows], rows)
    is_read = np.repeat([1, 1e-4, 1, 1e-4], width // heads)
    x = arithmetic(g, "ADD", x, g.dense(merged, weights(random, width, width) * is_read), rows)
    hidden = g.dense(layer_norm(g, x, np.ones(width)), weights(random, 64, width), name="widen")
    hidden = g.op("GELU", [hidden], [tokens, 64], options("Gelu"))
    narrowing = weights(random, width, 64) * np.tile([1, 1e-4], 32)
    return g.save(path, arithmetic(g, "ADD", x, g.dense(hidden, narrowing), rows))


@pytest.mark.parametrize("is_fused", [False, True])
@pytest.mark.parametrize("more", [[], ["--steps", 20]])
def test_heads_and_neurons_go(is_fused, more, line, tmp_path):
    source = attention(tmp_path / "m.tflite", is_fused)
    np.save(line[-1], pictures(200, shape=(6, 32)))
    report = pare_json("prune", source, *line, "--sparsity", 0.499, *more)
    left = {group["name"]: group["channels"] for group in report["structure"]["groups"]}
    assert left == {"query": 2, "widen": 32}
    assert error_between(line[1], source, pictures(8, 1, (6, 32))) < 0.01


def test_without_samples_the_smallest_channels_go(tmp_path):
    source, out = attention(tmp_path / "m.tflite", False), tmp_path / "out.tflite"
    pare("prune", source, "-o", out, "--structured", "--sparsity", 0.499)
    assert error_between(out, source, pictures(8, 1, (6, 32))) < 0.01


def test_a_float16_model_stays_so_and_can_be_quantized(line, tmp_path):
    source, half = build(tmp_path / "m.tflite", residual), tmp_path / "half.tflite"
    pare("quantize", source, "-o", half, "--type", "float16")
    pare("prune", half, *line, "--sparsity", 0.5)
    kernels = Stored(line[1]).operands("DEQUANTIZE")
    assert sum(len(tensor.shape) > 1 for (tensor,) in kernels) == 4
    pare("quantize", line[1], "-o", tmp_path / "small.tflite", "--type", "dynamic")
    assert error_between(tmp_path / "small.tflite", source, pictures(8, 1, SHAPE)) < 0.05


def test_a_search_stops_where_the_twins_end(line, tmp_path):
    source = build(tmp_path / "m.tflite", branching)
    assert 0.65 < pare_json("prune", source, *line, "--max-drop", 2)["sparsity"] < 0.8


@pytest.mark.parametrize(
    "flags", [["--block", "4x1"], ["--target", "xnnpack"], ["--budget", "weights"]]
)
def test_flags_about_zeros_are_refused(flags, line, tmp_path):
    source = build(tmp_path / "m.tflite", residual)
    assert "--structured" in refused("prune", source, *line, "--sparsity", 0.5, *flags, *ANY_LOSS)
