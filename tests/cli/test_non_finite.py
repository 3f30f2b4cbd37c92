"""NaN and the infinities pass through each backend as they do through stock LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import pare_json, run_pare, run_stock
from small_models import Graph, options
from test_quantize_ops import CASES, SHAPE

RELU6 = fb.ActivationFunctionType.RELU6
# For these, stock's own kernels and its delegate's differ, or depend on the order of the values.
UNSETTLED = ("MAX_POOL_2D", "RESIZE_BILINEAR", "ARG_MAX", "ARG_MIN", "TOPK_V2")
UNSETTLED += ("REDUCE_MAX", "REDUCE_MIN", "FILL")
SETTLED = [name for name in CASES if name not in UNSETTLED]


def then_clamped(make):
    """Nothing that reaches XNNPACK or leaves it shows the NaN in between."""

    def build(g, x, y):
        settings = options("Add", fusedActivationFunction=RELU6)
        return [g.op("ADD", [make(g, x, y), y], SHAPE, settings)]

    return build


def zeros(g, x):
    return g.op("SUB", [x, x], SHAPE, options("Sub"))


def convolution_with_nan(g, x, y):
    weights = np.ones((8, 1, 1, 8))
    weights[3, 0, 0, 1] = np.nan
    return g.op(
        "CONV_2D", [x, weights, np.zeros(8)], SHAPE, options("Conv2D", strideW=1, strideH=1)
    )


FROM_ORDINARY_VALUES = {
    "root": then_clamped(lambda g, x, y: g.op("SQRT", [x], SHAPE)),
    "quotient": then_clamped(
        lambda g, x, y: g.op("DIV", [zeros(g, x), zeros(g, y)], SHAPE, options("Div"))
    ),
    "constant": then_clamped(
        lambda g, x, y: g.op("MUL", [zeros(g, x), np.array([np.inf, 1] * 4)], SHAPE, options("Mul"))
    ),
    "weights": then_clamped(convolution_with_nan),
}


def check(make, inputs, folder, backends=("reference", "xnnpack", "simd", "auto")):
    g = Graph()
    model = g.save(folder / "m", *make(g, g.input(SHAPE, "x"), g.input(SHAPE, "y")))
    # Its own kernels keep NaN where the delegate may lose it, but cut infinities to finite values.
    expected = run_stock(model, inputs, delegate=False)
    for backend in backends:
        outputs = run_pare(model, inputs, folder, "--backend", backend)
        for got, wanted in zip(outputs, expected, strict=True):
            wanted = np.where(np.abs(wanted) > 1e38, np.copysign(np.inf, wanted), wanted)
            np.testing.assert_allclose(got, wanted, atol=1e-4, rtol=1e-4, err_msg=backend)
    return expected


def ordinary_inputs():
    return list(np.random.default_rng(0).uniform(-2, 2, (2, *SHAPE)).astype(np.float32))


def inputs_with(value):
    x, y = ordinary_inputs()
    x[0, 1, 1, 2] = y[0, 2, 3, 5] = value
    return [x, y]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", SETTLED)
def test_in_the_inputs(name, value, tmp_path):
    check(CASES[name], inputs_with(value), tmp_path)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1])
def test_on_opencl(value, tmp_path):
    """All cases are in one graph, since starting a driver takes longer than a case does."""
    makers = [*(CASES[name] for name in SETTLED), *FROM_ORDINARY_VALUES.values()]

    def make_all(g, x, y):
        return [output for make in makers for output in make(g, x, y)]

    check(make_all, inputs_with(value), tmp_path, ["opencl"])
    counts = pare_json("bench", tmp_path / "m", "--backend", "opencl", "--runs", 1)["backends"]
    assert counts["opencl"] > 0.75 * sum(counts.values())


@pytest.mark.parametrize("name", FROM_ORDINARY_VALUES)
def test_made_on_the_way(name, tmp_path):
    assert np.isnan(check(FROM_ORDINARY_VALUES[name], ordinary_inputs(), tmp_path)).any()


def test_the_extreme_of_infinities(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m", g.op("REDUCE_MAX", [g.input([4]), [0]], [], options("Reducer")))
    assert run_pare(model, [np.full(4, -np.inf, np.float32)], tmp_path)[0] == -np.inf
