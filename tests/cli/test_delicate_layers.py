"""Values that one 8-bit grid cannot hold keep their precision, with no samples to show it."""

import numpy as np
import pytest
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
