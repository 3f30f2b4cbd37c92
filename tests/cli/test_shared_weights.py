"""A constant that several nodes read is stored once in an 8-bit file."""

import numpy as np
import pytest
from quantized import quantize, stock_error
from small_models import Graph, Stored, options

ROWS, WIDTH = 512, 32


def looked_up(g, table, tokens):
    return g.op("GATHER", [table, tokens], [1, WIDTH], options("Gather"))


def tied_embedding(g, table, tokens, x):
    return [g.dense(g.op("TANH", [looked_up(g, table, tokens)], [1, WIDTH]), table)]


def layer_first(g, table, tokens, x):
    return [g.dense(x, table), looked_up(g, table, tokens)]


def two_look_ups(g, table, tokens, x):
    wide = g.op("MUL", [x, np.array(3.0)], [1, WIDTH], options("Mul"))
    parts = [looked_up(g, table, tokens), wide]
    joined = g.op("CONCATENATION", parts, [2, WIDTH], options("Concatenation"))
    return [joined, looked_up(g, table, tokens)]


def two_layers(g, table, tokens, x):
    """The first rows are so small that their scales depend on the layer's input and bias."""
    bent = g.op("TANH", [x], [1, WIDTH])
    return [g.dense(x, table, np.full(ROWS, 0.3)), g.dense(bent, table, np.ones(ROWS))]


@pytest.mark.parametrize("flags", [(), ("--plain",)])
@pytest.mark.parametrize("scheme", ["int8", "uint8"])
@pytest.mark.parametrize("kept", [1, 0.2])
@pytest.mark.parametrize("readers", [tied_embedding, layer_first, two_look_ups, two_layers])
def test_stored_once(readers, kept, scheme, flags, tmp_path):
    random = np.random.default_rng(0)
    values = random.uniform(-1, 1.3, (ROWS, WIDTH)) * (random.random((ROWS, WIDTH)) < kept)
    values[:, 0] = 0.5
    values[0] *= 1e-6
    values[1] = 0
    g = Graph()
    inputs = g.input([1], "tokens", "int32"), g.input([1, WIDTH])
    original = g.save(tmp_path / "m.tflite", *readers(g, g.constant(values), *inputs))
    samples = {
        "tokens": random.integers(0, ROWS, (60, 1), np.int32),
        "x": random.uniform(-1, 1, (60, WIDTH)).astype(np.float32),
    }
    model, _ = quantize(original, scheme, *flags, "--max-drop", 100, samples=samples)
    assert stock_error(model, original, *samples.values()) < 0.05
    stored = Stored(model)
    tables = [tensor for tensor in stored.tensors if list(tensor.shape) == [ROWS, WIDTH]]
    buffers = {tensor.buffer for tensor in tables}
    assert sum(stored.model.buffers[index].data is not None for index in buffers) == 1
