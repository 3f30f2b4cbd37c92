"""Each backend gives what stock LiteRT gives on the patterns that it has kernels of its own for."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import assert_close, pare, pare_json, run_pare, run_stock
from quantized import quantize
from several_graphs import Program
from small_models import Graph, options

BACKENDS = ["reference", "xnnpack", "simd", "opencl", "auto"]
RANDOM = np.random.default_rng(0)
TOKENS, HEADS, DEPTH = 21, 4, 8
WIDTH = HEADS * DEPTH
ROWS = [1, TOKENS, WIDTH]
SAMPLES = RANDOM.normal(size=(20, TOKENS, WIDTH)).astype("f4")


def encoder_layer(path):
    g = Graph()

    def project(x, inputs, outputs):
        weights = RANDOM.normal(size=(outputs, inputs)) / np.sqrt(inputs)
        settings = options("FullyConnected", keepNumDims=True)
        operands = [x, weights, RANDOM.normal(size=outputs) / 4]
        return g.op("FULLY_CONNECTED", operands, [1, TOKENS, outputs], settings)

    def heads(x):
        split = g.op("RESHAPE", [x, [1, TOKENS, HEADS, DEPTH]], [1, TOKENS, HEADS, DEPTH])
        return g.op("TRANSPOSE", [split, [0, 2, 1, 3]], [1, HEADS, TOKENS, DEPTH])

    def binary(op, a, b, shape=ROWS):
        return g.op(op, [a, b], shape, options(op.title()))

    def normalized(x):
        column = [1, TOKENS, 1]
        mean = g.op("MEAN", [x, [2]], column, options("Reducer", keepDims=True))
        squares = g.op("SQUARED_DIFFERENCE", [x, mean], ROWS)
        variance = g.op("MEAN", [squares, [2]], column, options("Reducer", keepDims=True))
        inverse = g.op("RSQRT", [binary("ADD", variance, np.array(1e-3), column)], column)
        scale = binary("MUL", inverse, RANDOM.uniform(0.5, 1.5, WIDTH))
        return binary("MUL", binary("SUB", x, mean), scale)

    x = g.input(ROWS)
    query, key, value = (heads(project(x, WIDTH, WIDTH)) for _ in range(3))
    square = [1, HEADS, TOKENS, TOKENS]
    scores = g.op("BATCH_MATMUL", [query, key], square, options("BatchMatMul", adjY=True))
    scores = binary("MUL", scores, np.array(DEPTH**-0.5), square)
    scores = binary("ADD", scores, RANDOM.normal(size=(TOKENS, TOKENS)), square)
    shares = g.op("SOFTMAX", [scores], square, options("Softmax", beta=1.0))
    mixed = g.op("BATCH_MATMUL", [shares, value], [1, HEADS, TOKENS, DEPTH], options("BatchMatMul"))
    mixed = g.op("TRANSPOSE", [mixed, [0, 2, 1, 3]], [1, TOKENS, HEADS, DEPTH])
    x = normalized(binary("ADD", x, project(g.op("RESHAPE", [mixed, ROWS], ROWS), WIDTH, WIDTH)))
    hidden = g.op("GELU", [project(x, WIDTH, 2 * WIDTH)], [1, TOKENS, 2 * WIDTH], options("Gelu"))
    return g.save(path, binary("ADD", x, project(hidden, 2 * WIDTH, WIDTH)))


@pytest.mark.parametrize(
    ("kind", "tolerance"), [("float", 1e-5), ("dynamic", 0.01), ("int8", 0.03)]
)
def test_a_transformer_layer(kind, tolerance, tmp_path):
    model = encoder_layer(tmp_path / "layer.tflite")
    if kind == "dynamic":
        model, _ = quantize(model, kind)
    if kind == "int8":
        model, _ = quantize(
            model, kind, "--input-type=float", "--output-type=float", samples=SAMPLES
        )
    (expected,) = run_stock(model, [SAMPLES[:1]])
    for backend in BACKENDS:
        (got,) = run_pare(model, [SAMPLES[:1]], tmp_path, "--backend", backend)
        assert np.linalg.norm(got - expected) < tolerance * np.linalg.norm(expected), backend
    layers = pare_json("bench", model, "--profile", "--backend", "simd", "--runs", 1)["layers"]
    assert {layer["backend"] for layer in layers} == {"simd"}
    assert "attention" in {layer["kernel"] for layer in layers}
    run_pare(model, [SAMPLES[:1]], tmp_path, "--backend", "opencl", "--strict")


def test_a_product_of_scales_that_float32_cannot_hold(tmp_path):
    """TensorFlow's int8 DistilBERT has these, for a mask of 1e30."""
    g = Graph()
    x = g.input([3], dtype="int8")
    y = g.op("MUL", [x, x], [3], options("Mul"), "int8")
    for tensor in g.graph.tensors:
        tensor.quantization = fb.QuantizationParametersT(scale=[4e27], zeroPoint=[-128])
    model = g.save(tmp_path / "m.tflite", y)
    for backend in BACKENDS:
        (got,) = run_pare(model, [np.int8([-128, -127, 5])], tmp_path, "--backend", backend)
        assert got.tolist() == [-128, 127, 127]


def four_bit_layer(path, steps, scales):
    g = Graph()
    weights = g.constant(np.zeros(steps.shape))
    tensor, halves = g.graph.tensors[weights], steps.ravel().astype(np.uint8) & 0xF
    tensor.type = fb.TensorType.INT4
    tensor.quantization = fb.QuantizationParametersT(
        scale=list(scales), zeroPoint=[0] * len(scales)
    )
    g.model.buffers[tensor.buffer].data = halves[::2] | halves[1::2] << 4
    settings = options("FullyConnected", asymmetricQuantizeInputs=True)
    x = g.input([TOKENS, WIDTH])
    y = g.op("FULLY_CONNECTED", [x, weights, np.ones(len(steps))], [TOKENS, len(steps)], settings)
    return g.save(path, y)


@pytest.mark.parametrize("backend", BACKENDS[:-1])
def test_four_bit_weights(backend, tmp_path):
    steps, scales = RANDOM.integers(-8, 8, (12, WIDTH)), RANDOM.uniform(0.01, 0.1, 12)
    model = four_bit_layer(tmp_path / "m.tflite", steps, scales)
    assert_close(
        run_pare(model, [SAMPLES[0]], tmp_path, "--backend", backend),
        run_stock(model, [SAMPLES[0]]),
        2e-3,
    )
    layers = pare_json("bench", model, "--profile", "--backend", backend, "--runs", 1)["layers"]
    assert [layer["backend"] for layer in layers] == [backend]


def test_four_bit_weights_are_saved_as_they_are(tmp_path):
    steps = RANDOM.integers(-8, 8, (12, WIDTH)) * (RANDOM.random((12, WIDTH)) < 0.1)
    model = four_bit_layer(tmp_path / "m.tflite", steps, np.full(12, 0.1))
    pare("sparsify", model, "-o", tmp_path / "out.tflite")
    assert_close(
        run_stock(tmp_path / "out.tflite", [SAMPLES[0]]), run_stock(model, [SAMPLES[0]]), 0
    )


@pytest.mark.parametrize("turns", [0, 1, 6])
def test_a_loop_that_moves_its_state_from_place_to_place(turns, tmp_path):
    """(count, a, b, step) becomes (count + 1, a + b * step, a, step)."""
    p = Program()
    main = p.graph

    def state():
        return [p.input([1], "count", "int32"), *(p.input([3], name) for name in "abs")]

    start = state()
    ends = [p.tensor([1], "int32"), *(p.tensor([3]) for _ in range(3))]
    p.node("WHILE", start, ends, options("While", condSubgraphIndex=1, bodySubgraphIndex=2))
    main.outputs = ends[1:]
    p.begin()
    p.graph.outputs = [p.op("LESS", [state()[0], [turns]], [1], dtype="bool")]
    p.begin()
    count, a, b, step = state()
    total = p.op("ADD", [a, p.op("MUL", [b, step], [3], options("Mul"))], [3], options("Add"))
    p.graph.outputs = [p.op("ADD", [count, [1]], [1], options("Add"), "int32"), total, a, step]

    inputs = [np.int32([0]), *SAMPLES[0, :3, :3].copy()]
    _, a, b, step = inputs
    for _ in range(turns):
        a, b = a + b * step, a
    assert_close(run_pare(p.write(tmp_path / "loop.tflite"), inputs, tmp_path), [a, b, step])


@pytest.mark.parametrize(("size", "side"), [(1, 7), (1, 8), (3, 6)])
def test_a_product_of_several_blocks(size, side, tmp_path):
    """The bias, the addend and the activation each count once. 49 pixels leave a lone one."""
    g, shape = Graph(), [1, side, side, 300]
    x = g.input(shape)
    settings = options("Conv2D", strideH=1, strideW=1, dilationHFactor=size, dilationWFactor=1)
    operands = [x, RANDOM.normal(size=(300, size, size, 300)) / 30, RANDOM.normal(size=300)]
    layer = g.op("CONV_2D", operands, shape, settings)
    y = g.op("ADD", [layer, x], shape, options("Add", fusedActivationFunction=1))
    model, image = g.save(tmp_path / "m.tflite", y), RANDOM.normal(size=shape).astype("f4")
    got = run_pare(model, [image], tmp_path, "--backend", "simd", "--strict")
    assert_close(got, run_stock(model, [image]), 1e-5)
