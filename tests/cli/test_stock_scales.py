"""8-bit files stay within the scales that stock's kernels take, and others' files are shown up."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import refused, run_pare, run_stock
from quantized import quantize, real_outputs, stock_error
from small_models import Graph, Stored, options
from stored_models import StoredGraph, assert_as_in_stock

RANDOM = np.random.default_rng(0)
STEPS = np.arange(-128, 128, dtype=np.int8)
ANY_LOSS = ("--max-drop", 100)


def stored_op(path, op, scales, output_scale=None, settings=None):
    """One int8 op on inputs of 256 values. Without `output_scale`, it gives booleans."""
    g = Graph()
    inputs = [g.input([256], f"x{i}", "int8") for i in range(len(scales))]
    y = g.op(op, inputs, [256], settings, "int8" if output_scale else "bool")
    for index, scale in zip([*inputs, y], [*scales, output_scale], strict=True):
        if scale:
            grid = g.graph.tensors[index].quantization = fb.QuantizationParametersT()
            grid.scale, grid.zeroPoint = [scale], [0]
    return g.save(path, y)


@pytest.mark.parametrize("scales", [(1e-4, 2e-4), (1e-3, 1e-3), (0.1, 0.03), (1.5, 1.5), (300, 7)])
@pytest.mark.parametrize("op", ["GREATER", "EQUAL"])
def test_reference_compares_as_stock_does(op, scales, tmp_path):
    model = stored_op(tmp_path / "m", op, scales)
    inputs = [STEPS, RANDOM.permutation(STEPS)]
    got = run_pare(model, inputs, tmp_path, "--backend", "reference")
    np.testing.assert_array_equal(got, run_stock(model, inputs))


@pytest.mark.parametrize(("op", "values"), [("SQRT", STEPS & 127), ("LOG", STEPS)])
def test_reference_rounds_functions_as_stock_does(op, values, tmp_path):
    model = stored_op(tmp_path / "m", op, [0.3], 0.07)
    got = run_pare(model, [values], tmp_path, "--backend", "reference")
    np.testing.assert_array_equal(got, run_stock(model, [values]))


@pytest.mark.parametrize(
    ("op", "scales", "output_scale", "settings"),
    [
        ("LESS", (1, 0.5), None, None),
        ("ADD", (1, 1), 1e-6, options("Add")),
        ("SUB", (1, 1e-3), 1e-6, options("Sub")),
        ("SQUARED_DIFFERENCE", (1, 1), 2e-4, None),
        ("HARD_SWISH", (1,), 0.005, None),
        ("RSQRT", (1,), 0.01, None),
    ],
)
def test_reference_fails_where_stock_does(op, scales, output_scale, settings, tmp_path):
    model = stored_op(tmp_path / "m", op, scales, output_scale, settings)
    np.save(tmp_path / "x.npy", STEPS)
    inputs = [tmp_path / "x.npy"] * len(scales)
    message = refused("run", model, *inputs, "--backend", "reference", "-o", tmp_path / "results")
    assert op in message and "stock LiteRT" in message


def near_their_mean(g, x):
    mean = g.op("MEAN", [x, [1]], [1, 1], options("Reducer", keepDims=True))
    return g.op("SQUARED_DIFFERENCE", [x, mean], [1, 16])


def tiny_trained_grid(g, x):
    settings = options("FakeQuant", min=0.0, max=1e-5, numBits=8)
    return g.op("FAKE_QUANT", [near_their_mean(g, x)], [1, 16], settings)


def below_the_bend(g, x):
    far_below = g.op("SUB", [g.op("ABS", [x], [1, 16]), np.array(50.0)], [1, 16], options("Sub"))
    lifted = g.op("HARD_SWISH", [g.op("MINIMUM", [far_below, np.array(-2.999)], [1, 16])], [1, 16])
    return g.op("RELU6", [lifted], [1, 16])


def cancelled_by_a_layer(g, x):
    weights = np.zeros((16, 16))
    weights[:, :2] = [1, -1]
    settings = options("FakeQuant", min=-1e-6, max=1e-6, numBits=8)
    return g.op("FAKE_QUANT", [g.dense(x, weights)], [1, 16], settings)


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
@pytest.mark.parametrize(
    "narrow", [near_their_mean, tiny_trained_grid, below_the_bend, cancelled_by_a_layer]
)
def test_a_result_far_narrower_than_its_operands(narrow, scheme, tmp_path):
    g = Graph()
    x = g.input([1, 16])
    original = g.save(
        tmp_path / "m.tflite", g.op("ADD", [x, narrow(g, x)], [1, 16], options("Add"))
    )
    samples = RANDOM.uniform(-48, 48, (40, 1)) + RANDOM.normal(0, 0.002, (40, 16))
    samples = samples.astype(np.float32)
    model, _ = quantize(original, scheme, *ANY_LOSS, samples=samples)
    assert stock_error(model, original, samples) < 0.02


def test_a_reciprocal_root_on_a_grid_that_reaches_below_zero(tmp_path):
    g = Graph()
    first = g.op("SLICE", [g.input([1, 2]), [0, 0], [1, 1]], [1, 1])
    original = g.save(tmp_path / "m.tflite", g.op("RSQRT", [first], [1, 1]))
    samples = RANDOM.uniform([1, -2], [2, 2], (40, 2)).astype(np.float32)
    model, _ = quantize(original, "int8", *ANY_LOSS, samples=samples)
    assert stock_error(model, original, samples) < 0.02
    assert real_outputs(model, np.float32([[-0.02, 0]]))[0] > 0.95  # it saturates, and goes on


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
def test_a_square_root_needs_no_kernel_of_a_newer_runtime(scheme, tmp_path):
    g = Graph()
    original = g.save(tmp_path / "m.tflite", g.op("SQRT", [g.input([1, 16])], [1, 16]))
    samples = RANDOM.uniform(0, 9, (40, 16)).astype(np.float32)
    model, _ = quantize(original, scheme, samples=samples)
    assert "SQRT" not in Stored(model).ops
    assert stock_error(model, original, samples) < 0.01


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_hard_swish_rounds_as_stock_does(dtype, tmp_path):
    """In float, some of these would be a step off."""
    g, outputs, lowest = StoredGraph(), [], np.iinfo(dtype).min
    for scale in np.geomspace(1e-3, 3, 40):
        first, second = lowest + g.random.integers(20, 200, 2)
        x = g.fed(STEPS.astype(dtype), scale, first)
        outputs.append(
            g.result("HARD_SWISH", [x], None, dtype, scale * g.random.uniform(0.05, 2), second)
        )
    assert_as_in_stock(g, outputs, tmp_path, backends=["reference", "simd"])
