"""Values that one 8-bit grid cannot hold keep their precision, with no samples to show it."""

import numpy as np
import pytest
from harness import run_pare
from quantized import quantize, real_outputs, stock_error
from small_models import Graph, Stored, options

RANDOM = np.random.default_rng(0)
WIDTH = 64
ROWS = RANDOM.normal(size=(50, WIDTH)).astype("f4")
FIRST, SECOND = RANDOM.normal(size=(2, WIDTH, WIDTH)) / 8


def in_float(report):
    return {node["name"] for node in report["exceptions"]}


@pytest.mark.parametrize("spread", [0, 2])
def test_readings_in_unlike_units(spread, tmp_path):
    units, g = 10 ** RANDOM.uniform(-spread, spread, WIDTH), Graph()
    centred = g.op("SUB", [g.input([1, WIDTH]), units], [1, WIDTH], options("Sub"))
    hidden = g.dense(centred, FIRST / units, activation="RELU", name="first")
    model = g.save(tmp_path / "m.tflite", g.dense(hidden, SECOND))
    result, report = quantize(model, "dynamic")
    assert in_float(report) == ({"first"} if spread else set())
    assert stock_error(result, model, ROWS * units) < 0.03


def test_quiet_bands_before_a_logarithm(tmp_path):
    g = Graph()
    power = g.op("SQUARE", [g.input([1, WIDTH])], [1, WIDTH])
    bands = g.dense(power, np.eye(WIDTH) + np.eye(WIDTH, k=1), np.full(WIDTH, 1e-6), name="mel")
    model = g.save(tmp_path / "m.tflite", g.dense(g.op("LOG", [bands], [1, WIDTH]), SECOND))
    result, report = quantize(model, "dynamic")
    assert in_float(report) == {"mel"} and "int8" in Stored(result).types()
    assert stock_error(result, model, ROWS * np.geomspace(0.01, 10, WIDTH)) < 0.03


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
@pytest.mark.parametrize("bits", [2, 4])
def test_activations_trained_for_fewer_bits_keep_their_levels(bits, scheme, tmp_path):
    def fake(x, low, high, bits):
        return g.op(
            "FAKE_QUANT", [x], [1, WIDTH], options("FakeQuant", min=low, max=high, numBits=bits)
        )

    g = Graph()
    y = fake(g.dense(fake(g.input([1, WIDTH]), -4, 4, 8), FIRST), -1, 2, bits)
    model = g.save(tmp_path / "m.tflite", y)
    got, expected = (real_outputs(path, ROWS)[0] for path in (quantize(model, scheme)[0], model))
    assert len(np.unique(got)) == 2**bits
    assert np.mean(np.abs(got - expected) > 0.01) < 0.05


def test_a_table_with_masks_among_its_biases(tmp_path):
    table, g = np.where(np.tri(WIDTH), 2 * RANDOM.normal(size=(WIDTH, WIDTH)), -1e4), Graph()
    row = g.op("GATHER", [table, g.input([1], dtype="int32")], [1, WIDTH], options("Gather"))
    model = g.save(
        tmp_path / "m.tflite", g.op("SOFTMAX", [row], [1, WIDTH], options("Softmax", beta=1.0))
    )
    assert stock_error(quantize(model, "dynamic")[0], model, np.arange(WIDTH)) < 0.01


@pytest.mark.parametrize("op", ["EQUAL", "NOT_EQUAL", "GREATER_EQUAL", "LESS"])
def test_equal_values_stay_equal(op, tmp_path):
    a, b = np.round(RANDOM.normal(size=(2, 50, WIDTH))).astype("f4") * 300
    a[:, 0], b[:, 1], g = 1500, -1800, Graph()
    y = g.op(op, [g.input([1, WIDTH], "a"), g.input([1, WIDTH], "b")], [1, WIDTH], dtype="bool")
    model = g.save(tmp_path / "m.tflite", y)
    assert stock_error(quantize(model, "int8", samples={"a": a, "b": b})[0], model, a, b) == 0


@pytest.mark.parametrize("seed", range(8))
def test_a_lone_weight_that_the_refit_raises(seed, tmp_path):
    rows, g = np.random.default_rng(seed).uniform(-1, 1, (60, 6, 1)).astype("f4"), Graph()
    y = g.dense(g.input([6, 1]), np.array([[0.71]]), np.array([0.17]), activation="RELU")
    model = g.save(tmp_path / "m.tflite", g.dense(y, RANDOM.normal(size=(WIDTH, 1))))
    result = quantize(model, "int8", "--per-tensor", "--max-drop=100", samples=rows)[0]
    assert stock_error(result, model, rows) < 0.02


def test_a_layer_on_an_input_of_unknown_rank_loads_in_stock(tmp_path):
    g = Graph()
    x = g.input([1, WIDTH])
    sizes = g.op(
        "MAXIMUM",
        [g.op("SHAPE", [x], [2], options("Shape", outType=2), "int32"), [0]],
        [2],
        dtype="int32",
    )
    rows = g.op("RESHAPE", [x, sizes], [])
    y = g.op("FULLY_CONNECTED", [rows, FIRST, -1], [], options("FullyConnected", keepNumDims=True))
    model = g.save(tmp_path / "m.tflite", y)
    assert 0 < stock_error(quantize(model, "dynamic")[0], model, ROWS) < 0.03


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
def test_a_log_softmax_far_below_its_fixed_grid(scheme, tmp_path):
    rows, g = np.random.default_rng(0).normal(0, 40, (60, WIDTH)).astype("f4"), Graph()
    model = g.save(tmp_path / "m.tflite", g.op("LOG_SOFTMAX", [g.input([1, WIDTH])], [1, WIDTH]))
    assert stock_error(quantize(model, scheme, samples=rows)[0], model, rows) < 0.05


def test_clipped_values_less_their_mean_are_zero(tmp_path):
    rows, g = np.random.default_rng(0).uniform(9, 11.6, (60, WIDTH)).astype("f4"), Graph()
    clipped = g.op("MINIMUM", [g.input([1, WIDTH]), [0.4]], [1, WIDTH])
    mean = g.op("MEAN", [clipped, [1]], [1, 1], options("Reducer", keepDims=True))
    model = g.save(tmp_path / "m.tflite", g.op("SUB", [clipped, mean], [1, WIDTH], options("Sub")))
    result = quantize(model, "int8", "--plain", "--max-drop=100", samples=rows)[0]
    assert np.abs(real_outputs(result, rows)[0]).max() < 0.002


def test_run_takes_floats_within_half_a_step_of_the_grid(tmp_path):
    rows, g = np.random.default_rng(0).uniform(0, 600, (60, WIDTH)).astype("f4"), Graph()
    model = g.save(tmp_path / "m.tflite", g.op("RELU", [g.input([1, WIDTH])], [1, WIDTH]))
    result = quantize(model, "uint8", samples=rows)[0]
    assert not run_pare(result, [np.full((1, WIDTH), -0.8, "f4")], tmp_path)[0].any()


def test_small_squares_keep_their_ceiling(tmp_path):
    g = Graph()
    x = g.input([1, WIDTH])
    squares = g.op("MUL", [x, x], [1, WIDTH], options("Mul"))
    model = g.save(tmp_path / "m.tflite", g.op("CEIL", [squares], [1, WIDTH]))
    rows = RANDOM.uniform(-1, 1, (50, WIDTH)).astype("f4") ** 3
    flags = ["--allow-float", "--input-type=float", "--output-type=float"]
    result, _ = quantize(model, "int8", *flags, samples=rows)
    assert stock_error(result, model, rows) == 0
