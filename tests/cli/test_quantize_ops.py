"""Each op with a quantization rule runs in stock LiteRT, close to its float form."""

import numpy as np
import pytest
from quantized import quantize, stock_error
from small_models import Graph, Stored, options

SHAPE = [1, 4, 4, 8]
RANDOM = np.random.default_rng(0)
POOL = options("Pool2D", strideW=2, strideH=2, filterWidth=2, filterHeight=2)
STEP = {"strideW": 1, "strideH": 1}
PADDINGS = [[0, 0], [1, 1], [1, 0], [0, 0]]
ORIGIN = [0, 0, 0, 0]


def normal(*shape):
    return RANDOM.normal(size=shape)


def one(op, *rest, shape=SHAPE, settings=None, dtype="float32"):
    """The op on x, and on constants or "y"."""

    def make(g, x, y):
        operands = [y if isinstance(operand, str) else operand for operand in rest]
        return [g.op(op, [x, *operands], shape, settings, dtype)]

    return make


def convolution(weights):
    count, settings = len(weights), options("Conv2D", **STEP)
    return one("CONV_2D", weights, normal(count), shape=[1, 4, 4, count], settings=settings)


def halves(g):
    return [g.tensor([1, 4, 4, 4]) for _ in range(2)]


def choose(op):
    return lambda g, x, y: [g.op(op, [g.op("LESS", [x, y], SHAPE, dtype="bool"), x, y], SHAPE)]


def fill(g, x, y):
    return [g.op("FILL", [[2, 3], g.op("REDUCE_MAX", [x, [0, 1, 2, 3]], [], REDUCE)], [2, 3])]


def on_y(op):
    return lambda g, x, y: [g.op(op, [y], SHAPE)]


REDUCE = options("Reducer")
UNARY = "ABS ELU EXP GELU HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1"
CASES = {
    **{op: one(op) for op in (*UNARY.split(), "SQUARE", "TANH")},
    **{op: on_y(op) for op in ("LOG", "RSQRT", "SQRT")},
    **{op: one(op, "y") for op in ("MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")},
    **{op: one(op, "y", settings=options(op.title())) for op in ("ADD", "SUB", "MUL")},
    **{op: one(op, "y", dtype="bool") for op in ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")},
    **{op: choose(op) for op in ("SELECT", "SELECT_V2")},
    **{
        op: one(op, [1, 2], shape=[1, 8], settings=REDUCE)
        for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
    },
    **{op: one(op, shape=[1, 2, 2, 8], settings=POOL) for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D")},
    "NOT_EQUAL": one("NOT_EQUAL", "y", dtype="bool"),
    "EQUAL": lambda g, x, y: [g.op("EQUAL", [x, x], SHAPE, dtype="bool")],
    "ADD_N": one("ADD_N", "y", "y"),
    "ADD of a constant": one("ADD", normal(8), settings=options("Add")),
    "MAXIMUM with a constant": one("MAXIMUM", np.array(-0.5)),
    "DIV by a constant": one("DIV", 2 + RANDOM.random(8), settings=options("Div")),
    "PRELU": one("PRELU", RANDOM.random((1, 1, 8))),
    "LEAKY_RELU": one("LEAKY_RELU", settings=options("LeakyRelu", alpha=0.2)),
    "SOFTMAX": one("SOFTMAX", settings=options("Softmax", beta=1.0)),
    "L2_NORMALIZATION": one("L2_NORMALIZATION", settings=options("L2Norm")),
    "CONV_2D": convolution(normal(16, 3, 3, 8)),
    "grouped CONV_2D": convolution(normal(32, 3, 3, 4)),
    "DEPTHWISE_CONV_2D": one(
        "DEPTHWISE_CONV_2D",
        normal(1, 3, 3, 128),
        normal(128),
        shape=[1, 4, 4, 128],
        settings=options("DepthwiseConv2D", depthMultiplier=16, **STEP),
    ),
    "FULLY_CONNECTED": lambda g, x, y: [g.dense(x, normal(16, 128))],
    "TRANSPOSE_CONV": lambda g, x, y: [
        g.op(
            "TRANSPOSE_CONV",
            [[1, 8, 8, 16], normal(16, 3, 3, 8), x],
            [1, 8, 8, 16],
            options("TransposeConv", strideW=2, strideH=2),
        )
    ],
    "BATCH_MATMUL": one(
        "BATCH_MATMUL", "y", shape=[1, 4, 4, 4], settings=options("BatchMatMul", adjY=True)
    ),
    "BATCH_MATMUL by a constant": one(
        "BATCH_MATMUL", normal(4, 8, 32), shape=[1, 4, 4, 32], settings=options("BatchMatMul")
    ),
    **{
        op: one(op, np.array(3), shape=[1, 4, 4], dtype="int32", settings=options(t, outputType=2))
        for op, t in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin"))
    },
    "TOPK_V2": lambda g, x, y: g.node(
        "TOPK_V2", [x, np.array(2)], [g.tensor([1, 4, 4, 2], t) for t in ("float32", "int32")]
    )[:1],
    "SHAPE": one("SHAPE", shape=[4], dtype="int32", settings=options("Shape", outType=2)),
    "RANK": one("RANK", shape=[], dtype="int32"),
    "FILL": fill,
    "RESHAPE": one("RESHAPE", [8, 16], shape=[8, 16]),
    "SQUEEZE": one("SQUEEZE", shape=[4, 4, 8], settings=options("Squeeze")),
    "EXPAND_DIMS": one("EXPAND_DIMS", np.array(0), shape=[1, *SHAPE]),
    "TRANSPOSE": one("TRANSPOSE", [0, 3, 1, 2], shape=[1, 8, 4, 4]),
    "REVERSE_V2": one("REVERSE_V2", [1]),
    "REVERSE_SEQUENCE": one("REVERSE_SEQUENCE", [3], settings=options("ReverseSequence", seqDim=1)),
    "TILE": one("TILE", [1, 2, 1, 1], shape=[1, 8, 4, 8]),
    "BROADCAST_TO": one("BROADCAST_TO", [2, 4, 4, 8], shape=[2, 4, 4, 8]),
    "PAD": one("PAD", PADDINGS, shape=[1, 6, 5, 8]),
    "PADV2": one("PADV2", PADDINGS, np.array(-7.0), shape=[1, 6, 5, 8]),
    "MIRROR_PAD": one("MIRROR_PAD", PADDINGS, shape=[1, 6, 5, 8], settings=options("MirrorPad")),
    "SLICE": one("SLICE", ORIGIN, [1, 2, 2, 8], shape=[1, 2, 2, 8]),
    "STRIDED_SLICE": one(
        "STRIDED_SLICE",
        *(ORIGIN, SHAPE, [1, 2, 2, 1]),
        shape=[1, 2, 2, 8],
        settings=options("StridedSlice"),
    ),
    "DYNAMIC_UPDATE_SLICE": one("DYNAMIC_UPDATE_SLICE", normal(1, 2, 2, 8), ORIGIN),
    "GATHER": one("GATHER", [3, 0], shape=[1, 2, 4, 8], settings=options("Gather", axis=1)),
    "GATHER_ND": one("GATHER_ND", [[0, 1], [0, 3]], shape=[2, 4, 8]),
    "CONCATENATION": one(
        "CONCATENATION", "y", shape=[1, 4, 4, 16], settings=options("Concatenation", axis=3)
    ),
    "CONCATENATION of a fixed grid": lambda g, x, y: [
        g.op(
            "CONCATENATION",
            [x, g.op("LOGISTIC", [x], SHAPE)],
            [2, 4, 4, 8],
            options("Concatenation"),
        )
    ],
    "PACK": one("PACK", "y", shape=[2, *SHAPE], settings=options("Pack", valuesCount=2)),
    "UNPACK": lambda g, x, y: g.node(
        "UNPACK", [x], [g.tensor([1, 4, 8]) for _ in range(4)], options("Unpack", num=4, axis=1)
    ),
    "SPLIT": lambda g, x, y: g.node(
        "SPLIT", [np.array(3), x], halves(g), options("Split", numSplits=2)
    ),
    "SPLIT_V": lambda g, x, y: g.node(
        "SPLIT_V", [x, [4, 4], np.array(3)], halves(g), options("SplitV", numSplits=2)
    ),
    "RESIZE_BILINEAR": one(
        "RESIZE_BILINEAR", [8, 8], shape=[1, 8, 8, 8], settings=options("ResizeBilinear")
    ),
    "RESIZE_NEAREST_NEIGHBOR": one(
        "RESIZE_NEAREST_NEIGHBOR",
        [8, 8],
        shape=[1, 8, 8, 8],
        settings=options("ResizeNearestNeighbor"),
    ),
    "SPACE_TO_DEPTH": one(
        "SPACE_TO_DEPTH", shape=[1, 2, 2, 32], settings=options("SpaceToDepth", blockSize=2)
    ),
    "DEPTH_TO_SPACE": one(
        "DEPTH_TO_SPACE", shape=[1, 8, 8, 2], settings=options("DepthToSpace", blockSize=2)
    ),
    "SPACE_TO_BATCH_ND and back": lambda g, x, y: [
        g.op(
            "BATCH_TO_SPACE_ND",
            [
                g.op("SPACE_TO_BATCH_ND", [x, [2, 2], [[1, 1], [0, 0]]], [4, 3, 2, 8]),
                [2, 2],
                [[0, 0], [0, 0]],
            ],
            [1, 6, 4, 8],
        )
    ],
}
# Where 8 bits make two values equal, these give another answer altogether.
DECIDING = ("ARG_", "LESS", "GREATER", "NOT_EQUAL")
WITH_WEIGHTS = [name for name in CASES if "CONV" in name or "CONNECTED" in name or "L by" in name]
SAMPLES = {
    "x": RANDOM.uniform(-2, 2, (60, *SHAPE[1:])).astype("float32"),
    "y": RANDOM.uniform(0.5, 3, (60, *SHAPE[1:])).astype("float32"),
}


def quantized_case(name, scheme, folder):
    graph = Graph()
    outputs = CASES[name](graph, graph.input(SHAPE, "x"), graph.input(SHAPE, "y"))
    original = graph.save(folder / "op.tflite", *outputs)
    model, _ = quantize(original, scheme, samples=SAMPLES)
    return Stored(model), stock_error(model, original, *SAMPLES.values())


@pytest.mark.parametrize("scheme", ["uint8", "int8"])
@pytest.mark.parametrize("name", CASES)
def test_op_runs_in_8_bits(name, scheme, tmp_path):
    stored, error = quantized_case(name, scheme, tmp_path)
    assert "float32" not in stored.types()
    assert error < (0.15 if name.startswith(DECIDING) else 0.03)


@pytest.mark.parametrize(("scheme", "tolerance"), [("float16", 1e-3), ("dynamic", 0.02)])
@pytest.mark.parametrize("name", WITH_WEIGHTS)
def test_op_runs_with_smaller_weights(name, scheme, tolerance, tmp_path):
    stored, error = quantized_case(name, scheme, tmp_path)
    assert error < tolerance
    assert ("int8" if scheme == "dynamic" else "float16") in stored.types()
