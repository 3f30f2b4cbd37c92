"""Valid .tflite files that converters seldom write give stock's results on each backend."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import assert_close, run_pare, run_stock
from small_models import Graph, options

X = np.array([[[1000, -700], [1, 0.3]]], np.float32)


def hybrid_product(g, x, asymmetric):
    weights = g.constant(np.array([[[100, 3], [-7, 50]]]))
    tensor = g.graph.tensors[weights]
    tensor.type, tensor.quantization = fb.TensorType.INT8, fb.QuantizationParametersT()
    tensor.quantization.scale, tensor.quantization.zeroPoint = [0.01], [0]
    g.model.buffers[tensor.buffer].data = np.array([100, 3, -7, 50], np.int8).view(np.uint8)
    settings = options("BatchMatMul", asymmetricQuantizeInputs=asymmetric)
    return g.op("TANH", [g.op("BATCH_MATMUL", [x, weights], X.shape, settings)], X.shape)


CASES = {
    "symmetric_hybrid": lambda g, x: hybrid_product(g, x, False),
    "asymmetric_hybrid": lambda g, x: hybrid_product(g, x, True),
    "pad_value": lambda g, x: g.op("PAD", [x, [[0, 0], [0, 0], [1, 1]], [700.0]], [1, 2, 4]),
}


@pytest.mark.parametrize("backend", ["reference", "xnnpack", "simd"])
@pytest.mark.parametrize("name", CASES)
def test_results(name, backend, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m", CASES[name](g, g.input(X.shape)))
    expected = run_stock(model, [X], delegate=False)
    assert_close(run_pare(model, [X], tmp_path, "--backend", backend), expected)


def test_an_operand_that_is_never_read(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m", g.op("RELU", [g.input([4]), g.input([1], "i", "int32")], [4]))
    x = np.array([-1, 0, 2, 3], np.float32)
    got = run_pare(model, [x, np.zeros(1, np.int32)], tmp_path, "--backend", "xnnpack")
    assert got[0].tolist() == [0, 0, 2, 3]


def test_a_huge_window_over_nothing(tmp_path):
    g = Graph()
    sides = {"filterHeight": 4000, "filterWidth": 4000, "strideH": 1, "strideW": 1}
    shape = [1, 4000, 4000, 0]
    pooled = g.op("MAX_POOL_2D", [g.input(shape)], shape, options("Pool2D", **sides))
    inputs = [np.zeros(shape, np.float32)]
    assert list(run_pare(g.save(tmp_path / "m", pooled), inputs, tmp_path)[0].shape) == shape
