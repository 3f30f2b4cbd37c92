"""Small files on which the targets differ, each with what the targets make of it.

The GPU's verdicts were recorded from LiteRT 2.4.1 on Mesa's software Vulkan driver. TFLite Micro is
run by the tests. NNAPI's follow from its delegate's source, at API level 30.
"""

import numpy as np
from harness import stock
from small_models import options
from stored_models import StoredGraph

IMAGE, STEPS, FIVE = (1, 4, 6, 5), (3, 4, 6), (2, 2, 3, 2, 4)
SCALE = 1 / 64


def ints(values):
    return np.array(values, "int32")


class Case(StoredGraph):
    """Real values are float32, or int8 or uint8 on one grid. Stock works out all shapes."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype
        self.scale = None if dtype == "float32" else SCALE
        self.zero = 120 if dtype == "uint8" else 0

    def real(self, shape):
        if self.scale is None:
            return self.noise(shape, most=2)
        return (self.noise(shape, "int8", 100).astype(int) + self.zero).astype(self.dtype)

    def x(self, *shape):
        """An input. One of over four axes comes in flat, as no GPU could be handed it."""
        if len(shape) > 4:
            return self.do("RESHAPE", self.x(1, np.prod(shape)), ints(shape))
        return self.fed(self.real(shape), self.scale, self.zero)

    def k(self, *shape):
        return self.scaled(self.stored(self.real(shape)), self.scale, self.zero)

    def indices(self, count, *shape):
        return self.fed(self.random.integers(0, count, shape, "int32"))

    def layer(self, op, x, shape, table, **fields):
        """With weights of that shape, and a bias."""
        channels = shape[3] if op == "DEPTHWISE_CONV_2D" else shape[0]
        weights = self.scaled(self.stored(self.real(shape)), self.scale and SCALE / 8, self.zero)
        bias = self.noise([channels]) if self.scale is None else np.zeros(channels, "int32")
        operands = [x, weights, self.stored(bias, self.scale and SCALE * SCALE / 8)]
        if op == "TRANSPOSE_CONV":
            operands = [fields.pop("size"), weights, x, operands[2]]
        if op != "FULLY_CONNECTED":
            fields = {"strideH": 1, "strideW": 1} | fields
        return self.do(op, *operands, table=table, **fields)

    def do(self, op, *operands, table=None, dtype=None, count=1, **fields):
        dtypes = dtype if isinstance(dtype, list) else [dtype] * count
        outputs = [
            self.scaled(self.tensor([1], own or self.dtype), None if own else self.scale, self.zero)
            for own in dtypes
        ]
        operands = [self.stored(x) if isinstance(x, np.ndarray) else x for x in operands]
        self.node(op, operands, outputs, table and options(table, **fields))
        return outputs if len(outputs) > 1 else outputs[0]

    def flat(self, x):
        return self.do("RESHAPE", x, ints([1, -1]))

    def finish(self, path, outputs):
        outputs = outputs if isinstance(outputs, list) else [outputs]
        interpreter = stock(self.save(path, *outputs), delegate=False)
        interpreter.allocate_tensors()
        for detail in interpreter.get_tensor_details():
            if detail["index"] < len(self.graph.tensors):
                self.graph.tensors[detail["index"]].shape = list(detail["shape"])
        return self.save(path, *outputs)


def conv(g, x, shape, **fields):
    return g.layer("CONV_2D", x, shape, "Conv2D", **fields)


def dense(g, x, depth, **fields):
    return g.layer("FULLY_CONNECTED", x, (3, depth), "FullyConnected", **fields)


def transposed(g, side, **fields):
    size = ints([1, 2 * side, 2 * side, 3])
    fields |= {"size": size, "strideH": 2, "strideW": 2}
    return g.layer("TRANSPOSE_CONV", g.x(1, side, side, 5), (3, 3, 3, 5), "TransposeConv", **fields)


def matmul(g, a, b, **fields):
    return g.do("BATCH_MATMUL", a, b, table="BatchMatMul", **fields)


def reduced(g, op, x, axes):
    return g.do(op, x, ints(axes), table="Reducer")


def cumsum(g, axis, **fields):
    return g.do("CUMSUM", g.x(*STEPS), ints(axis), table="Cumsum", **fields)


def sliced(g, begin, end, step, **fields):
    bounds = map(ints, (begin, end, step))
    return g.do("STRIDED_SLICE", g.x(*STEPS), *bounds, table="StridedSlice", **fields)


def padded(g, op="PAD", *value, **fields):
    return g.do(op, g.x(*IMAGE), ints([[0, 0], [1, 2], [2, 1], [0, 0]]), *value, **fields)


def pooled(g, op):
    window = {"filterHeight": 3, "filterWidth": 3, "strideH": 1, "strideW": 1, "padding": 1}
    return g.do(op, padded(g), table="Pool2D", **window)


def shuffled(g):
    return g.flat(g.do("TRANSPOSE", g.x(1, 3, 3, 2, 4), ints([0, 1, 2, 4, 3])))


def fed_forward(g):
    """An output that the next layer reads too."""
    scaled = g.do("MUL", g.x(*IMAGE), g.k(5), table="Mul")
    return [scaled, conv(g, scaled, (4, 1, 1, 5))]


def first_part(g):
    parts = g.do("SPLIT", ints(1), g.x(*IMAGE), table="Split", numSplits=2, count=2)
    return g.do("RELU", parts[0])


def rescaled_relu6(g):
    return g.scaled(g.do("RELU6", g.x(*IMAGE)), SCALE / 2, -128)


def shared_buffer(g):
    """In fewer axes, the square could overwrite the sum, which the difference still needs."""
    total = g.do("ADD", g.do("TANH", g.x(*FIVE)), g.k(*FIVE[1:]), table="Add")
    return g.flat(g.do("SUB", g.do("MUL", total, total, table="Mul"), total, table="Sub"))


def power(g, exponent):
    return g.do("POW", g.x(*IMAGE), np.array(exponent, "float32"))


def best(g, op, dtype):
    table, kind = op.title().replace("_", ""), {"int32": 2, "int64": 4}[dtype]
    return g.do(op, g.x(1, 9, 9, 3), ints(3), table=table, outputType=kind, dtype=dtype)


def chosen(g):
    mask = g.do("LESS", g.x(6), g.k(), dtype="bool")
    return g.do("SELECT_V2", mask, g.x(4, 6), g.x(4, 6))


def blocks(g, op, *shape):
    return g.do(op, g.x(*shape), ints([2, 2]), ints([[1, 1], [0, 0]]))


def unary(op, **fields):
    return lambda g: g.do(op, g.x(*IMAGE), **fields)


F, Q, U = "float32", "int8", "uint8"
# The type, how to build it, and the verdicts of the GPU and of NNAPI: t for taken, r for refused,
# w for taken but wrong, and n for wrong only on negative values.
# fmt: off
CASES = {
    "convolution": (F, lambda g: conv(g, g.x(*IMAGE), (8, 3, 3, 5)), "tt"),
    "int8_convolution": (Q, lambda g: conv(g, g.x(*IMAGE), (8, 3, 3, 5)), "tt"),
    "strided_pointwise": (Q, lambda g: conv(g, g.x(*IMAGE), (8, 1, 1, 5), strideH=2), "wt"),
    "grouped_pointwise": (Q, lambda g: conv(g, g.x(1, 4, 4, 8), (8, 1, 1, 4)), "wt"),
    "depth_multiplier": (F, lambda g: g.layer(
        "DEPTHWISE_CONV_2D", g.x(*IMAGE), (1, 1, 1, 10), "DepthwiseConv2D", depthMultiplier=2
    ), "wt"),
    "even_transposed": (F, lambda g: transposed(g, 4), "tt"),
    "odd_transposed": (F, lambda g: transposed(g, 5), "wt"),
    "odd_int8_transposed": (Q, lambda g: transposed(g, 5, fusedActivationFunction=1), "wt"),
    "dense_on_image": (Q, lambda g: dense(g, g.x(*IMAGE), 120), "wt"),
    "dense_on_steps": (F, lambda g: dense(g, g.x(*STEPS), 6, keepNumDims=True), "tt"),
    "uint8_dense": (U, lambda g: dense(g, g.x(2, 8), 8), "rt"),
    "self_product": (F, lambda g: matmul(g, *[g.x(1, 4, 5)] * 2, adjY=True), "wr"),
    "broadcast_product": (F, lambda g: matmul(g, g.x(1, 4, 5), g.x(2, 5, 3)), "rr"),
    "constant_first": (F, lambda g: matmul(g, g.k(4, 5), g.x(5, 3)), "rr"),
    "constant_rows": (F, lambda g: g.do("SUB", g.x(4, 6), g.k(4, 6), table="Sub"), "wt"),
    "constant_batch": (F, lambda g: g.do("SUB", g.k(2, 4, 6, 5), g.x(*IMAGE), table="Sub"), "wt"),
    "int8_ranks": (Q, lambda g: g.do("MUL", g.x(*IMAGE), g.x(5), table="Mul"), "wt"),
    "row_mask": (F, chosen, "wr"),
    "fed_forward": (F, fed_forward, "wt"),
    "padded_average": (F, lambda g: pooled(g, "AVERAGE_POOL_2D"), "wt"),
    "padded_maximum": (F, lambda g: pooled(g, "MAX_POOL_2D"), "nt"),
    "padded_matrix": (F, lambda g: g.do("PAD", g.x(4, 6), ints([[1, 2], [0, 1]])), "rt"),
    "symmetric": (Q, lambda g: padded(g, "MIRROR_PAD", table="MirrorPad", mode=1), "rr"),
    "reflected": (F, lambda g: padded(g, "MIRROR_PAD", table="MirrorPad"), "tr"),
    "last_step": (F, lambda g: sliced(g, [0, 3, 0], [3, 4, 6], [1] * 3, shrinkAxisMask=2), "rt"),
    "backwards": (Q, lambda g: sliced(g, [0, 3, 1], [3, 0, 6], [1, -2, 2]), "rt"),
    "short_bounds": (F, lambda g: sliced(g, [0, 1], [2, 3], [1, 1]), "rt"),
    "first_part": (Q, first_part, "wt"),
    "reversed": (F, lambda g: g.do("REVERSE_V2", g.x(*STEPS), ints([2])), "wr"),
    "sums_down": (F, lambda g: cumsum(g, 0), "wr"),
    "sums_back": (F, lambda g: cumsum(g, 1, exclusive=True, reverse=True), "wr"),
    "words": (F, lambda g: g.do("GATHER", g.k(7, 5), g.indices(7, 1, 3), table="Gather"), "rt"),
    "packed_table": (Q, lambda g: g.do(
        "GATHER", g.do("DEQUANTIZE", g.k(7, 8), dtype=F), g.indices(7, 3), table="Gather", dtype=F
    ), "wt"),
    "points": (F, lambda g: g.do("GATHER_ND", g.x(*STEPS), ints([[1, 2], [2, 0]])), "rr"),
    "one_hot": (F, lambda g: g.do(
        "ONE_HOT", g.indices(5, 3, 4), ints(5), g.k(), g.k(), table="OneHot", axis=1
    ), "rr"),
    "squeezed": (Q, unary("SQUEEZE", table="Squeeze"), "rt"),
    "spread": (F, lambda g: g.do("BROADCAST_TO", g.x(6, 1), ints(IMAGE)), "rr"),
    "to_batch": (F, lambda g: blocks(g, "SPACE_TO_BATCH_ND", *IMAGE), "rt"),
    "from_batch": (Q, lambda g: blocks(g, "BATCH_TO_SPACE_ND", 4, 3, 3, 5), "rr"),
    "many_parts": (F, lambda g: g.do(
        "CONCATENATION", *[g.x(1, 2) for _ in range(12)], table="Concatenation", axis=1
    ), "tt"),
    "shuffled": (Q, shuffled, "rr"),
    "turned": (F, lambda g: g.flat(g.do("TRANSPOSE", g.x(2, *FIVE), ints(range(6))[::-1])), "rr"),
    "tiled": (F, lambda g: g.flat(g.do("TILE", g.x(1, 3, 1, 3, 4), ints([1, 1, 2, 1, 3]))), "rr"),
    "packed": (F, lambda g: g.flat(g.do(
        "PACK", g.x(*IMAGE), g.x(*IMAGE), table="Pack", valuesCount=2, axis=3
    )), "rr"),
    "group_means": (F, lambda g: reduced(g, "MEAN", g.x(*FIVE), [1, 3]), "rr"),
    "shared_buffer": (F, shared_buffer, "rr"),
    "total": (F, lambda g: reduced(g, "SUM", g.x(4, 6), [0, 1]), "tr"),
    "product": (F, lambda g: reduced(g, "REDUCE_PROD", g.x(2, 7), [1]), "tt"),
    "ragged_arg_max": (F, lambda g: best(g, "ARG_MAX", "int32"), "nt"),
    "arg_min": (F, lambda g: best(g, "ARG_MIN", "int32"), "rt"),
    "top_k": (F, lambda g: g.do("TOPK_V2", g.x(9, 6), ints(4), dtype=[F, "int32"]), "nt"),
    "vector_softmax": (F, lambda g: g.do("SOFTMAX", g.x(6), table="Softmax", beta=1), "wt"),
    "sharp_softmax": (F, unary("SOFTMAX", table="Softmax", beta=2), "rt"),
    "log_softmax": (F, unary("LOG_SOFTMAX"), "rt"),
    "l2_norm": (F, unary("L2_NORMALIZATION", table="L2Norm"), "rt"),
    "local_response": (F, unary(
        "LOCAL_RESPONSE_NORMALIZATION", table="LocalResponseNormalization",
        radius=1, bias=1, alpha=0.5, beta=0.75,
    ), "rt"),
    "gelu": (F, unary("GELU", table="Gelu"), "tr"),
    "tanh_gelu": (F, unary("GELU", table="Gelu", approximate=True), "tr"),
    "int8_gelu": (Q, unary("GELU", table="Gelu"), "tr"),
    "steep_leak": (F, unary("LEAKY_RELU", table="LeakyRelu", alpha=1.5), "wt"),
    "unit_clamp": (F, unary("RELU_0_TO_1"), "rr"),
    "rescaled_relu6": (Q, rescaled_relu6, "tt"),
    "sign": (F, unary("SIGN"), "tr"),
    "round": (F, unary("ROUND"), "tr"),
    "ceiling": (F, unary("CEIL"), "tr"),
    "fake_quant": (F, unary("FAKE_QUANT", table="FakeQuant", min=-1, max=1.5, numBits=8), "rr"),
    "cube": (F, lambda g: power(g, 3), "tt"),
    "inverse_square": (F, lambda g: power(g, -2), "nt"),
}
# fmt: on


def build(name, folder):
    """The file, and values for its inputs."""
    dtype, make, _ = CASES[name]
    g = Case(dtype)
    return g.finish(folder / f"{name}.tflite", make(g)), g.feeds
