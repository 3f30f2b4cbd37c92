"""Each op on int16 activations gives the integers that LiteRT's reference kernel does."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import run_pare
from small_models import options
from stored_models import StoredGraph, assert_as_in_stock, refusal_to_run

SHAPE = (1, 6, 5, 8)
UNIT = 2.0**-15
RELU = {"fusedActivationFunction": fb.ActivationFunctionType.RELU}
STRIDES = {"strideW": 2, "strideH": 1}


def activations(g, scale=3e-4, shape=SHAPE):
    return g.fed(g.noise(shape, "int16"), scale)


@pytest.mark.parametrize(
    ("op", "settings", "scales"),
    [
        ("ABS", None, (2e-4, 3e-4)),
        ("RELU", None, (2e-4, 1.7e-4)),
        ("RELU6", None, (3e-4, 1.9e-4)),
        ("LEAKY_RELU", options("LeakyRelu", alpha=0.2), (2e-4, 1.7e-4)),
        ("LOGISTIC", None, (4.1e-4, UNIT)),
        ("LOGISTIC", None, (2.0**-12, UNIT)),
        ("TANH", None, (2.1e-4, UNIT)),
        ("TANH", None, (2.0**-11, UNIT)),
        ("EXP", None, (1e-4, 7e-4)),
        ("GELU", options("Gelu"), (2e-4, 1.9e-4)),
        ("GELU", options("Gelu", approximate=True), (2e-4, 1.9e-4)),
        ("LOG", None, (2e-4, 3e-4)),
        ("RSQRT", None, (2e-4, 3e-4)),
        ("SQRT", None, (2e-4, 8e-5)),
        ("QUANTIZE", None, (2e-4, 1.7e-4)),
    ],
)
def test_function_of_every_value(op, settings, scales, tmp_path):
    g = StoredGraph()
    values = np.arange(0 if op.endswith("SQRT") else -(2**15), 2**15).astype("int16")
    y = g.result(op, [g.fed(values, scales[0])], settings, "int16", scales[1])
    assert_as_in_stock(g, [y], tmp_path)


def test_arithmetic(tmp_path):
    g = StoredGraph()
    pair = [activations(g), activations(g, 1.3e-4, SHAPE[-1:])]
    slopes = g.stored(g.noise([8], "int8"), 0.004)
    outputs = [
        g.result("ADD", pair, options("Add", **RELU), "int16", 3.7e-4),
        g.result("SUB", pair, options("Sub"), "int16", 3.7e-4),
        g.result("MUL", pair, options("Mul"), "int16", 1e-3),
        g.result("PRELU", [pair[0], slopes], None, "int16", 2.9e-4),
        g.result("MAXIMUM", [pair[0], activations(g)], None, "int16", 3e-4),
        g.result("GREATER_EQUAL", [pair[0], activations(g)], None, "bool"),
        g.result("QUANTIZE", pair[:1], None, "int8", 0.07, 3),
        g.result("QUANTIZE", [g.fed(g.noise(SHAPE, "int8"), 0.1, -4)], None, "int16", 3e-4),
    ]
    assert_as_in_stock(g, outputs, tmp_path)


def test_squared_difference(tmp_path):
    """TensorFlow's converter writes it, although only TFLite Micro runs it."""
    g = StoredGraph()
    y = g.result("SQUARED_DIFFERENCE", [activations(g), activations(g, 1e-4)], None, "int16", 6e-3)
    (got,) = run_pare(g.save(tmp_path / "m.tflite", y), g.feeds, tmp_path)
    assert np.abs(got - (3e-4 * g.feeds[0] - 1e-4 * g.feeds[1]) ** 2 / 6e-3).max() < 4


def test_along_axes(tmp_path):
    g = StoredGraph()
    x = activations(g)
    pool = options("Pool2D", filterWidth=3, filterHeight=2, **STRIDES)
    resize = options("ResizeBilinear", halfPixelCenters=True)
    outputs = [
        g.result("SOFTMAX", [x], options("Softmax", beta=0.7), "int16", UNIT),
        g.result("SOFTMAX", [activations(g, 3e4)], options("Softmax", beta=1.0), "int16", UNIT),
        g.result("MEAN", [x, [1, 2]], options("Reducer"), "int16", 1e-4),
        g.result("SUM", [x, [3]], options("Reducer"), "int16", 1e-3),
        g.result("REDUCE_MAX", [x, [1]], options("Reducer"), "int16", 3e-4),
        g.result("MAX_POOL_2D", [x], pool, "int16", 3e-4),
        g.result("AVERAGE_POOL_2D", [x], pool, "int16", 3e-4),
        g.result("RESIZE_BILINEAR", [x, [11, 7]], resize, "int16", 3e-4),
    ]
    assert_as_in_stock(g, outputs, tmp_path)


def test_softmax_from_8_bits_to_16(tmp_path):
    g = StoredGraph()
    x = g.fed(g.noise(SHAPE, "int8"), 0.03, 5)
    y = g.result("SOFTMAX", [x], options("Softmax", beta=1.0), "int16", 2.0**-16, -(2**15))
    assert_as_in_stock(g, [y], tmp_path, steps=1)


@pytest.mark.parametrize("bias_type", ["int64", "int32"])
def test_layers(bias_type, tmp_path):
    g = StoredGraph()
    x = activations(g)
    sums = {"quantizedBiasType": fb.TensorType.INT32} if bias_type == "int32" else {}

    def parameters(shape, axis=0, per_channel=True):
        scales = g.random.uniform(1e-3, 2e-3, shape[axis] if per_channel else 1)
        bias = g.stored(g.noise([shape[axis]], bias_type, 10**6), 3e-4 * scales)
        return g.stored(g.noise(shape, "int8"), scales, axis), bias

    def layer(op, operands, settings):
        return g.result(op, operands, settings, "int16", 4e-4)

    filters, bias = parameters([3, 2, 3, 8])
    dense = options("FullyConnected", **RELU, **sums)
    outputs = [
        layer("CONV_2D", [x, *parameters([4, 3, 3, 8])], options("Conv2D", **STRIDES, **sums)),
        layer(
            "TRANSPOSE_CONV",
            [[1, 6, 10, 3], filters, x, bias],
            options("TransposeConv", **STRIDES, **sums),
        ),
        layer("FULLY_CONNECTED", [x, *parameters([7, 40])], dense),
        layer("FULLY_CONNECTED", [x, *parameters([7, 40], per_channel=False)], dense),
    ]
    if bias_type == "int64":
        depthwise = options("DepthwiseConv2D", depthMultiplier=2, **STRIDES)
        outputs.append(layer("DEPTHWISE_CONV_2D", [x, *parameters([1, 3, 3, 16], 3)], depthwise))
        transposed = options("BatchMatMul", adjY=True)
        outputs.append(layer("BATCH_MATMUL", [x, activations(g, 1e-5)], transposed))
    assert_as_in_stock(g, outputs, tmp_path)


def test_a_curve_needs_the_scale_that_stock_assumes(tmp_path):
    g = StoredGraph()
    assert "1/32768" in refusal_to_run(
        g, g.result("TANH", [activations(g)], None, "int16", 1e-4), tmp_path
    )
