"""Huge values that only have to lose must not take up an 8-bit grid."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from quantized import quantize, stock_error
from small_models import Graph, options

RANDOM = np.random.default_rng(0)
SHAPE = [1, 8, 8]
LOWEST = float(np.finfo("float32").min)
SCORES = (2 * RANDOM.normal(size=(240, 8, 8))).astype("float32")
# The first place of each row is never masked.
MASKS = ((RANDOM.random((240, 8, 8)) < 0.6) | (np.arange(8) == 0)).astype("float32")
TRIANGLE = np.tril(np.ones((8, 8)))
SETTINGS = [("int8", ()), ("uint8", ("--plain",))]
FLOAT_ENDS = ("--input-type=float", "--output-type=float", "--max-drop=100")


def binary(g, op, a, b):
    return g.op(op, [a, b], SHAPE, options(op.title()))


def kept(g, mask):
    return g.op("GREATER", [mask, np.array(0.5)], SHAPE, dtype="bool")


def offsets(g, mask, value):
    return binary(g, "MUL", binary(g, "SUB", np.array(1.0), mask), np.array(value))


MASKINGS = {
    "constant": lambda g, x, _, v: binary(g, "ADD", x, np.where(TRIANGLE, 0, v)),
    "with slopes": lambda g, x, _, v: binary(g, "ADD", x, np.where(TRIANGLE, np.arange(8) / 4, v)),
    "scaled after": lambda g, x, _, v: binary(
        g, "MUL", binary(g, "ADD", x, np.where(TRIANGLE, 0, v)), np.array(0.5)
    ),
    "scaled by row": lambda g, x, _, v: binary(
        g, "MUL", binary(g, "ADD", x, np.where(TRIANGLE, 0, v)), np.linspace(0.5, 1, 8)[:, None]
    ),
    "selected": lambda g, x, m, v: g.op("SELECT_V2", [kept(g, m), x, np.array(v)], SHAPE),
    "added": lambda g, x, m, v: binary(g, "ADD", x, offsets(g, m, v)),
    "subtracted": lambda g, x, m, v: binary(g, "SUB", x, offsets(g, m, -v)),
    "multiplied": lambda g, x, m, v: binary(g, "ADD", binary(g, "MUL", x, m), offsets(g, m, v)),
    "cancelled": lambda g, x, m, v: binary(
        g, "ADD", x, binary(g, "ADD", binary(g, "MUL", m, np.array(-v)), np.array(v))
    ),
}


def softmax(g, x):
    return g.op("SOFTMAX", [x], SHAPE, options("Softmax", beta=1.0))


def row_max(g, x):
    return g.op("REDUCE_MAX", [x, [2]], [1, 8, 1], options("Reducer", keepDims=True))


READERS = {
    "softmax": softmax,
    "log softmax": lambda g, x: g.op("EXP", [g.op("LOG_SOFTMAX", [x], SHAPE)], SHAPE),
    "sigmoid": lambda g, x: g.op("LOGISTIC", [x], SHAPE),
    "elu": lambda g, x: g.op("ELU", [x], SHAPE),
    "max": row_max,
    "exp": lambda g, x: g.op("EXP", [binary(g, "SUB", x, row_max(g, x))], SHAPE),
}


def assert_right(original, limit=0.05, seen=MASKS, unseen=MASKS):
    for scheme, flags in SETTINGS:
        samples = {"x": SCORES[:200], "mask": seen[:200]}
        model, _ = quantize(original, scheme, *flags, *FLOAT_ENDS, samples=samples)
        assert stock_error(model, original, SCORES[200:], unseen[200:]) < limit


def masked(folder, masking, value, reader="softmax"):
    g = Graph()
    x = MASKINGS[masking](g, g.input(SHAPE), g.input(SHAPE, "mask"), value)
    return g.save(folder / "model.tflite", READERS[reader](g, x))


@pytest.mark.parametrize("value", [-1e4, -1e9, LOWEST])
@pytest.mark.parametrize("masking", MASKINGS)
def test_a_mask_before_softmax(masking, value, tmp_path):
    assert_right(masked(tmp_path, masking, value))


@pytest.mark.parametrize(
    ("masking", "value"), [("constant", -np.inf), ("selected", -np.inf), ("added", -1e9)]
)
@pytest.mark.parametrize("reader", READERS)
def test_a_mask_before_other_ops(reader, masking, value, tmp_path):
    assert_right(masked(tmp_path, masking, value, reader), 0.06)


@pytest.mark.parametrize("masking", ["selected", "added", "cancelled"])
def test_a_mask_that_no_sample_sets(masking, tmp_path):
    assert_right(masked(tmp_path, masking, -1e9), seen=np.ones_like(MASKS))


def test_rows_that_are_masked_whole(tmp_path):
    masks = MASKS * (np.arange(8) < 6)[:, None]
    assert_right(masked(tmp_path, "added", -1e9), seen=masks, unseen=masks)


@pytest.mark.parametrize("value", [-1e4, LOWEST])
def test_an_input_that_holds_the_sentinels(value, tmp_path):
    g = Graph()
    x = binary(g, "ADD", g.input(SHAPE), g.input(SHAPE, "mask"))
    masks = (1 - MASKS) * np.float32(value)
    assert_right(g.save(tmp_path / "model.tflite", softmax(g, x)), seen=masks, unseen=masks)


@pytest.mark.parametrize("value", [-1e9, LOWEST, -np.inf])
@pytest.mark.parametrize("op", ["MAX_POOL_2D", "REDUCE_MIN"])
def test_padding_that_only_loses(op, value, tmp_path):
    g = Graph()
    x = g.op("RESHAPE", [g.input(SHAPE), [1, 8, 8, 1]], [1, 8, 8, 1])
    g.input(SHAPE, "mask")
    padding = np.array(value if op == "MAX_POOL_2D" else -value)
    x = g.op("PADV2", [x, [[0, 0], [1, 1], [1, 1], [0, 0]], padding], [1, 10, 10, 1])
    if op == "MAX_POOL_2D":
        settings = options(
            "Pool2D", padding=fb.Padding.VALID, strideH=2, strideW=2, filterHeight=2, filterWidth=2
        )
        y = g.op(op, [x], [1, 5, 5, 1], settings)
    else:
        y = g.op(op, [x, [1, 2]], [1, 1], options("Reducer"))
    assert_right(g.save(tmp_path / "model.tflite", y), 0.02)


def test_huge_clip_bounds(tmp_path):
    g = Graph()
    x = g.op("MINIMUM", [g.input(SHAPE), np.array(np.inf)], SHAPE)
    x = binary(g, "ADD", g.op("MAXIMUM", [x, np.array(-1e30)], SHAPE), g.input(SHAPE, "mask"))
    assert_right(g.save(tmp_path / "model.tflite", x), 0.02)


def test_a_large_constant_that_counts_is_kept(tmp_path):
    g = Graph()
    x = binary(g, "ADD", g.input(SHAPE), offsets(g, g.input(SHAPE, "mask"), -1e4))
    x = binary(g, "MUL", x, np.array(1e-4))
    assert_right(g.save(tmp_path / "model.tflite", softmax(g, x)))


def test_a_mask_of_booleans(tmp_path):
    g = Graph()
    x, mask = g.input(SHAPE), g.op("CAST", [kept(g, g.input(SHAPE, "mask"))], SHAPE)
    x = binary(g, "ADD", x, offsets(g, mask, -1e9))
    assert_right(g.save(tmp_path / "model.tflite", softmax(g, x)))


def test_a_trained_range_is_not_widened_by_padding(tmp_path):
    g = Graph()
    x = g.op("FAKE_QUANT", [g.input(SHAPE)], SHAPE, options("FakeQuant", min=-8, max=8, numBits=8))
    x = g.op("PADV2", [x, [[0, 0], [0, 0], [1, 1]], np.array(LOWEST)], [1, 8, 10])
    original = g.save(tmp_path / "model.tflite", row_max(g, x))
    assert stock_error(quantize(original, "int8", *FLOAT_ENDS)[0], original, SCORES) < 0.02


@pytest.mark.parametrize("scheme", ["float16", "dynamic"])
def test_packing_weights_keeps_the_slopes_beside_a_mask(scheme, tmp_path):
    g, shape = Graph(), [1, 32, 32]
    mask = np.where(np.tril(np.ones((32, 32))), np.arange(32) / 4, -1e9)
    x = g.op("ADD", [g.input(shape), mask], shape, options("Add"))
    y = g.op("SOFTMAX", [x], shape, options("Softmax", beta=1.0))
    original = g.save(tmp_path / "model.tflite", y)
    model, _ = quantize(original, scheme, "--max-drop=100")
    assert stock_error(model, original, RANDOM.normal(size=(4, 32, 32))) < 0.01
