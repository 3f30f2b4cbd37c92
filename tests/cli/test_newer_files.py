"""What newer converters write: composite ops, int4 weights in blocks, and a few rarer ops."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import assert_close, pare, pare_json, run_pare, run_stock
from small_models import options
from stored_models import StoredGraph, assert_as_in_stock, refusal_to_run


def blocks(g, rows, columns, block, scales=None):
    halves = g.noise([rows, columns // 2], "int8")
    index = g.stored(halves)
    values = g.random.uniform(0.01, 0.1, scales or [rows, columns // block]).astype("float16")
    tensor = g.graph.tensors[index]
    tensor.shape, tensor.type = [rows, columns], fb.TensorType.INT4
    tensor.quantization = fb.QuantizationParametersT(
        detailsType=fb.QuantizationDetails.BlockwiseQuantization,
        details=fb.BlockwiseQuantizationT(g.stored(values), -1, block),
    )
    return index


def dense_in_blocks(g, block, scales=None, rows=3):
    operands = [g.fed(g.noise([rows, 128])), blocks(g, 10, 128, block, scales), g.noise([10])]
    return g.op("FULLY_CONNECTED", operands, [rows, 10], options("FullyConnected"))


@pytest.mark.parametrize(("block", "count"), [(16, 3), (32, 1), (32, 3), (64, 15), (128, 20)])
def test_weights_in_blocks(block, count, tmp_path):
    g = StoredGraph()
    rows = g.result("EMBEDDING_LOOKUP", [g.fed(np.int32([4, 0, 6])), blocks(g, 7, 128, block)])
    model = g.save(tmp_path / "m.tflite", rows, dense_in_blocks(g, block, rows=count))
    expected = run_stock(model, g.feeds, delegate=False)
    assert_close(run_pare(model, g.feeds, tmp_path, "--backend", "reference"), expected, 1e-5)
    # XNNPACK rounds the scales to eight bits.
    assert_close(run_pare(model, g.feeds, tmp_path), expected, 5e-3)
    layers = pare_json("bench", model, "--profile", "--runs", 1)["layers"]
    assert ("xnnpack" in {layer["backend"] for layer in layers}) == (block != 16)


def test_other_commands_see_the_real_weights_of_blocks(tmp_path):
    g = StoredGraph()
    model = g.save(tmp_path / "m.tflite", dense_in_blocks(g, 32))
    assert [layer["storage"] for layer in pare_json("inspect", model)["layers"]] == ["int4"]
    pare("verify", model, "--backend", "xnnpack")
    pare("quantize", model, "-o", tmp_path / "halves.tflite", "--type", "float16")
    assert_close(run_stock(tmp_path / "halves.tflite", g.feeds), run_stock(model, g.feeds), 0.02)


@pytest.mark.parametrize(("block", "scales"), [(32, [10, 3]), (48, [10, 2]), (0, [10, 1])])
def test_scales_must_fit_the_blocks(block, scales, tmp_path):
    g = StoredGraph()
    assert "block" in refusal_to_run(g, dense_in_blocks(g, block, scales), tmp_path)


def composite(g, operands, shapes, body):
    results = g.node("STABLEHLO_COMPOSITE", operands, [g.tensor(shape) for shape in shapes])
    node = g.graph.operators[-1]
    node.builtinOptions2Type = fb.BuiltinOptions2.StableHLOCompositeOptions
    node.builtinOptions2 = fb.StableHLOCompositeOptionsT("test.op", body, [0])
    return results


def test_composite_runs_its_decomposition(tmp_path):
    """Two nodes share a decomposition, which has a composite of its own, and two results."""
    g = StoredGraph()
    main, shapes = g.graph, [[2, 4], [2, 4]]
    first = composite(g, [g.fed(g.noise([2, 4])), g.noise([2, 4])], shapes, 1)
    second = composite(g, first, shapes, 1)
    g.begin()
    a, b = g.input([2, 4], "a"), g.input([2, 4], "b")
    g.graph.outputs = [
        *composite(g, [a], shapes[:1], 2),
        g.op("SUB", [a, b], [2, 4], options("Sub")),
    ]
    g.begin()
    g.graph.outputs = [g.dense(g.input([2, 4]), g.noise([4, 4]))]
    g.graph = main
    model = assert_as_in_stock(g, second, tmp_path)
    pare("convert", model, "-o", tmp_path / "again.tflite")
    assert_close(run_pare(tmp_path / "again.tflite", g.feeds, tmp_path), run_stock(model, g.feeds))


def test_composite_that_runs_itself_is_refused(tmp_path):
    g = StoredGraph()
    assert "call themselves" in refusal_to_run(
        g, composite(g, [g.fed(g.noise([2]))], [[2]], 0)[0], tmp_path
    )


def test_buckets_bits_and_complex_products(tmp_path):
    g = StoredGraph()
    x = g.fed(np.round(g.noise([3, 8]), 1))
    spectrum, scale = (g.tensor([1]) for _ in range(2))
    product = g.tensor([1])
    for index in (spectrum, scale, product):
        g.graph.tensors[index].type = fb.TensorType.COMPLEX64
    g.node("RFFT2D", [x, [4, 8]], [spectrum])
    g.node("CAST", [g.fed(g.noise([5]))], [scale])
    g.node("MUL", [spectrum, scale], [product], options("Mul"))
    outputs = [
        g.result("BUCKETIZE", [x], options("Bucketize", boundaries=[-0.5, 0, 0, 0.7]), "int32"),
        g.result("BITCAST", [x], None, "int8"),
        g.result("BITCAST", [x], None, "int32"),
        g.result("IMAG", [product]),
    ]
    assert_as_in_stock(g, outputs, tmp_path)


@pytest.mark.parametrize(("dtype", "scales"), [("int8", 1), ("int8", 12), ("uint8", 1)])
@pytest.mark.parametrize("output_scale", [0.137, 0.25])
def test_dense_layers_round_once(dtype, scales, output_scale, tmp_path):
    """Rounding twice would put dozens of these a step off. Powers of two bring exact ties."""
    g = StoredGraph()
    zero = 128 if dtype == "uint8" else 0
    x, weights = ((g.noise([n, 16], "int8").astype(int) + zero).astype(dtype) for n in (2000, 12))
    steps = 2.0 ** -g.random.integers(6, 8, scales)
    operands = [g.fed(x, 2.0**-5, zero), g.scaled(g.stored(weights), steps, zero), -1]
    y = g.result("FULLY_CONNECTED", operands, options("FullyConnected"), dtype, output_scale, zero)
    assert_as_in_stock(g, [y], tmp_path, backends=["reference"])
