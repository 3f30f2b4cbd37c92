"""Small float networks of the kinds that 8 bits find hard."""

import numpy as np
from small_models import Graph, options

VOCABULARY, TOKENS, WIDTH = 300, 12, 64


def weights(random, *shape):
    return random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))


def arithmetic(g, op, a, b, shape):
    return g.op(op, [a, b], shape, options(op.title().replace("_", "")))


def layer_norm(g, x, gains):
    shape = g.graph.tensors[x].shape
    rows, kept = [shape[0], 1], options("Reducer", keepDims=True)
    mean = g.op("MEAN", [x, [1]], rows, kept)
    variance = g.op("MEAN", [arithmetic(g, "SQUARED_DIFFERENCE", x, mean, shape), [1]], rows, kept)
    inverse = g.op("RSQRT", [arithmetic(g, "ADD", variance, 1e-6, rows)], rows)
    normed = arithmetic(g, "MUL", arithmetic(g, "SUB", x, mean, shape), inverse, shape)
    return arithmetic(g, "MUL", normed, gains, shape)


def transformer(path, ids="int32", tied=False):
    """One block. Two channels of its norms are 60 times the others, as training leaves them."""
    random, g, shape = np.random.default_rng(0), Graph(), [TOKENS, WIDTH]
    gains = np.where(np.arange(WIDTH) % 32 == 0, 60.0, 1.0)

    def dense(x, outputs, name, units=1.0, activation="NONE"):
        matrix = weights(random, outputs, g.graph.tensors[x].shape[1]) / units
        return g.dense(x, matrix, random.normal(size=outputs) / 10, activation, name)

    tokens = g.input([TOKENS], "ids", ids)
    if ids == "float32":
        tokens = g.op("CAST", [tokens], [TOKENS], dtype="int32")
    table = g.constant(random.normal(size=(VOCABULARY, WIDTH)))
    x = g.op("GATHER", [table, tokens], shape, options("Gather"), name="words")
    normed = layer_norm(g, x, gains)
    query, key, value = (dense(normed, WIDTH, name, gains) for name in ("query", "key", "value"))
    square = [TOKENS, TOKENS]
    scores = g.op("BATCH_MATMUL", [query, key], square, options("BatchMatMul", adjY=True))
    shares = g.op("SOFTMAX", [scores], square, options("Softmax", beta=WIDTH**-0.5))
    mixed = g.op("BATCH_MATMUL", [shares, value], shape, options("BatchMatMul"))
    x = arithmetic(g, "ADD", x, dense(mixed, WIDTH, "merge"), shape)
    hidden = dense(layer_norm(g, x, gains), 4 * WIDTH, "widen", gains, "RELU")
    x = arithmetic(g, "ADD", x, dense(hidden, WIDTH, "narrow"), shape)
    return g.save(path, g.dense(x, table, name="logits") if tied else x)


def sentences(count, seed=0, dtype="int32"):
    return np.random.default_rng(seed).integers(0, VOCABULARY, (count, TOKENS)).astype(dtype)


def convolution(g, x, kernel, activation="RELU", depthwise=False, name=None, bias=None):
    settings = {"padding": 0, "strideW": 1, "strideH": 1}
    settings["fusedActivationFunction"] = {"NONE": 0, "RELU": 1, "RELU6": 3}[activation]
    outputs = kernel.shape[-1 if depthwise else 0]
    shape = [*g.graph.tensors[x].shape[:3], outputs]
    operands = [x, kernel, np.full(outputs, 0.1) if bias is None else bias]
    if depthwise:
        table = options("DepthwiseConv2D", depthMultiplier=1, **settings)
        return g.op("DEPTHWISE_CONV_2D", operands, shape, table, name=name)
    return g.op("CONV_2D", operands, shape, options("Conv2D", **settings), name=name)


def picture_network(path):
    """Its dense layers have rows of an odd length, and too few outputs for stock's 4-bit kernel."""
    random, g = np.random.default_rng(1), Graph()
    x = convolution(g, g.input([1, 6, 6, 3]), weights(random, 32, 3, 3, 3), name="first")
    x = convolution(g, x, weights(random, 1, 3, 3, 32) * 5, depthwise=True, name="depthwise")
    x = convolution(g, x, weights(random, 33, 3, 3, 32), name="wide")
    x = g.op("MEAN", [x, [1, 2]], [1, 33], options("Reducer"))
    x = g.dense(x, weights(random, 96, 33), activation="RELU", name="odd")
    x = g.dense(x, weights(random, 400, 96), activation="RELU", name="even")
    return g.save(path, g.dense(x, weights(random, 3, 400), name="few"))


def pictures(count, seed=0, shape=(6, 6, 3)):
    random = np.random.default_rng(seed)
    colours = random.normal(size=(count, *[1] * (len(shape) - 1), shape[-1]))
    return (colours + random.normal(size=(count, *shape)) / 2).astype("float32")
