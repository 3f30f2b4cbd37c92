"""Valid .tflite files that converters seldom write give what stock gives."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import assert_close, pare_json, run_pare, run_stock
from small_models import Graph, options

X = np.array([[[1000, -700], [1, 0.3]]], np.float32)


def hybrid(op, table, asymmetric):
    def make(g, x):
        values = np.array([[100, 3], [-7, 50]], np.int8)
        weights = g.constant(values.astype(np.float32))
        tensor = g.graph.tensors[weights]
        tensor.type, tensor.quantization = fb.TensorType.INT8, fb.QuantizationParametersT()
        tensor.quantization.scale, tensor.quantization.zeroPoint = [0.01], [0]
        g.model.buffers[tensor.buffer].data = values.ravel().view(np.uint8)
        settings = options(table, asymmetricQuantizeInputs=asymmetric)
        return g.op(op, [x, weights], X.shape, settings)

    return make


def padded(g, x):
    return g.op("PAD", [x, [[0, 0], [0, 0], [1, 1]], [700.0]], [1, 2, 4])


CASES = {
    "symmetric_product": hybrid("BATCH_MATMUL", "BatchMatMul", False),
    "asymmetric_product": hybrid("BATCH_MATMUL", "BatchMatMul", True),
    "pad_value": padded,
}


@pytest.mark.parametrize("name", CASES)
def test_the_reference_is_right_and_the_other_backends_decline(name, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m", CASES[name](g, g.input(X.shape)))
    assert_close(run_pare(model, [X], tmp_path), run_stock(model, [X], delegate=False))
    for backend in ("xnnpack", "simd"):
        ran = pare_json(
            "run", model, tmp_path / "given0.npy", "-o", tmp_path / backend, "--backend", backend
        )
        assert ran["backends"] == {"reference": 1}


@pytest.mark.parametrize("backend", ["reference", "simd"])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_a_hybrid_dense_layer(asymmetric, backend, tmp_path):
    g, x = Graph(), X[0, :1]
    layer = hybrid("FULLY_CONNECTED", "FullyConnected", asymmetric)(g, g.input(x.shape))
    g.graph.tensors[layer].shape = list(x.shape)
    model = g.save(tmp_path / "m", layer)
    got = run_pare(model, [x], tmp_path, "--backend", backend, "--strict")
    assert_close(got, run_stock(model, [x], delegate=False))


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
