"""Each kernel of the opencl backend, on seeded cases, against LiteRT's reference kernels.

Starting a driver takes longer than a case does, so a family's cases lie side by side in one graph.
scripts/test_opencl.sh runs this file under Oclgrind.
"""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import assert_close, pare_json, run_pare, run_stock
from small_models import options
from stored_models import StoredGraph, reference_outputs

TYPES = ["float32", "uint8", "int8"]
ON_DEVICE = ("--backend", "opencl", "--strict")
# On both sides of a vector's width.
CHANNELS = (1, 2, 3, 4, 5, 7, 8, 13)
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)
SCALE = 1 / 64


class Cases(StoredGraph):
    """Its tensors have one type, and values of about -2 to 2."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype, self.is_float = dtype, dtype == "float32"

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def shape(self, rank):
        return [*(self.between(1, 4) for _ in range(rank - 1)), self.pick(*CHANNELS)]

    def activation(self):
        return {"fusedActivationFunction": self.pick(NONE, NONE, RELU, RELU_N1_TO_1, RELU6)}

    def values(self, shape):
        if self.is_float:
            return self.noise(shape, most=2)
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)

    def grid(self, scale=SCALE, steps_below_zero=None):
        if self.is_float:
            return None, 0
        if steps_below_zero is None:
            scale, steps_below_zero = scale * self.random.uniform(1, 1.5), self.between(90, 160)
        return scale, np.iinfo(self.dtype).min + steps_below_zero

    def grid_of(self, tensor):
        stored = self.graph.tensors[tensor].quantization
        return (stored.scale[0], stored.zeroPoint[0]) if stored else (None, 0)

    def given(self, shape, grid=None):
        return self.fed(self.values(shape), *(grid or self.grid()))

    def known(self, shape, grid=None):
        return self.scaled(self.stored(self.values(shape)), *(grid or self.grid()))

    def computed(self, op, operands, settings=None, grid=None):
        return self.result(op, operands, settings, self.dtype, *(grid or self.grid()))

    def moved(self, op, x, *rest, settings=None):
        return self.computed(op, [x, *rest], settings, self.grid_of(x))

    def weights_and_bias(self, x, shape, axis=0):
        channels = shape[axis]
        spread = np.sqrt(channels / np.prod(shape))
        if self.is_float:
            weights = self.noise(shape, most=spread)
            return self.stored(weights), self.stored(self.noise([channels]))
        scale = spread / 128
        if self.dtype == "uint8":
            weights = self.scaled(self.stored(self.values(shape)), scale, self.between(100, 150))
        else:
            scale *= self.random.uniform(0.5, 1.5, self.pick(1, channels, channels))
            weights = self.stored(self.noise(shape, "int8"), scale, axis)
        scale *= self.grid_of(x)[0]
        return weights, self.stored(self.noise([channels], "int32", int(1 / np.max(scale))), scale)

    def slide(self):
        padding = self.pick(fb.Padding.SAME, fb.Padding.VALID)
        strides = {side: self.pick(1, 1, 2, 3) for side in ("strideH", "strideW")}
        return {"padding": padding, **strides, **self.activation()}

    def image_for(self, window, channels):
        sides = [side + self.between(0, 5) for side in window]
        return self.given([self.pick(1, 1, 2), *sides, channels])

    def pointwise(self, x, depth, channels):
        operands = [x, *self.weights_and_bias(x, [channels, 1, 1, depth])]
        return self.computed("CONV_2D", operands, options("Conv2D", strideH=1, strideW=1))


def convolutions(g):
    for _ in range(40):
        size = [g.pick(1, 1, 2, 3, 5) for _ in range(2)]
        rates = [g.pick(1, 1, 2, 3) for _ in range(2)]
        reach = [(side - 1) * rate + 1 for side, rate in zip(size, rates, strict=True)]
        fields = {"dilationHFactor": rates[0], "dilationWFactor": rates[1], **g.slide()}
        depth = g.pick(*CHANNELS)
        if g.pick(True, False):
            groups = g.pick(1, 1, 2, 3)
            x = g.image_for(reach, groups * depth)
            operands = g.weights_and_bias(x, [groups * g.pick(*CHANNELS), *size, depth])
            yield g.computed("CONV_2D", [x, *operands], options("Conv2D", **fields))
        else:
            multiplier = g.pick(1, 1, 1, 2, 5)
            x = g.image_for(reach, depth)
            operands = g.weights_and_bias(x, [1, *size, depth * multiplier], axis=3)
            settings = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
            yield g.computed("DEPTHWISE_CONV_2D", [x, *operands], settings)


def transposed_convolutions(g):
    for _ in range(20):
        size, fields = [g.between(1, 5) for _ in range(2)], g.slide()
        wide = [side + g.between(0, 5) for side in size]
        lost = np.array(size) - 1 if fields["padding"] == fb.Padding.VALID else 0
        narrow = -((lost - np.array(wide)) // [fields["strideH"], fields["strideW"]])
        batch, depth, channels = g.pick(1, 2), g.pick(*CHANNELS), g.pick(*CHANNELS)
        x = g.given([batch, *narrow, depth])
        weights, bias = g.weights_and_bias(x, [channels, *size, depth])
        operands = [[batch, *wide, channels], weights, x, bias]
        yield g.computed("TRANSPOSE_CONV", operands, options("TransposeConv", **fields))


def dense_layers(g):
    for rows in (1, 2, 3, 4, 5, 9):
        for depth in (3, 8, 70, 1100 if rows == 1 else 33):
            x = g.given([rows, depth])
            weights, bias = g.weights_and_bias(x, [g.pick(*CHANNELS), depth])
            settings = options("FullyConnected", **g.activation())
            yield g.computed("FULLY_CONNECTED", [x, weights, g.pick(bias, bias, -1)], settings)


def rounding(g):
    """Powers of two put many sums on a tie, which a dense layer and a convolution round apart."""
    for exponent in (-24, -9, -3, -1, 0, 2):
        factor, count = 2.0**exponent, 32
        x = g.fed((g.values([1, 3, 3, 1]) // 16).astype(g.dtype), 1.0, 4)
        biases = g.random.integers(-99, 99, count) / factor / 2
        bias = g.stored(biases.astype("int32"), factor)
        for op, shape, settings in [
            ("CONV_2D", [count, 1, 1, 1], options("Conv2D", strideH=1, strideW=1)),
            ("FULLY_CONNECTED", [count, 1], options("FullyConnected")),
        ]:
            weights = g.stored(np.ones(shape, g.dtype), factor)
            yield g.computed(op, [x, weights, bias], settings, g.grid(1.0, 128))


def batch_products(g):
    for case in range(16):
        rows, depth, columns = (g.pick(*CHANNELS) for _ in range(3))
        turned_a, turned_b = case % 2 == 1, case % 4 > 1
        a = [*g.pick([], [2, 1], [2, 3]), *((depth, rows) if turned_a else (rows, depth))]
        b = [*g.pick([], [3], [1, 3]), *((columns, depth) if turned_b else (depth, columns))]
        operands = [g.given(a), g.pick(g.given, g.known)(b)]
        settings = options("BatchMatMul", adjX=turned_a, adjY=turned_b)
        yield g.computed("BATCH_MATMUL", operands, settings, g.grid(4 * SCALE))


def pools(g):
    for case in range(24):
        window = [g.between(1, 4), g.between(1, 4)] if case > 3 else [35, 2]
        x = g.image_for(window, g.pick(*CHANNELS)) if case > 1 else g.given([2, *window, 6])
        settings = options("Pool2D", filterHeight=window[0], filterWidth=window[1], **g.slide())
        yield g.moved(("MAX_POOL_2D", "AVERAGE_POOL_2D")[case % 2], x, settings=settings)


def reductions(g):
    for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
        for shape, axes in [
            ([2, 33, 35, 2], [1, 2]),
            ([3, 70], [-1]),
            (g.shape(3), [0]),
            ([2, 3, 4, 5], [0, 2]),
            ([2, 3, 4, 5], [3, 1]),
            ([3, 1, 5], [1]),
        ]:
            x, settings = g.given(shape), options("Reducer", keepDims=g.pick(True, False))
            count = np.prod([shape[axis] for axis in axes])
            grid = {"SUM": g.grid(SCALE * count / 2), "MEAN": g.grid()}.get(op, g.grid_of(x))
            yield g.computed(op, [x, axes], settings, grid)


def binary_ops(g):
    ops = ["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "PRELU"]
    ops += {"float32": ["SQUARED_DIFFERENCE", "DIV"], "int8": ["SQUARED_DIFFERENCE"]}.get(
        g.dtype, []
    )
    for op in ops * 6:
        whole = g.shape(g.between(1, 4))
        parts = [[g.pick(size, size, 1) for size in whole[g.between(0, 2) :]] for _ in range(2)]
        same = g.grid() if op in ("MAXIMUM", "MINIMUM") else None
        a = g.given(whole if op == "PRELU" else g.pick(whole, parts[0] or [1]), same)
        b = g.pick(g.given, g.known)(g.pick(whole, parts[1] or [1]), same)
        settings = options(op.title(), **g.activation()) if len(op) == 3 else None
        yield g.computed(op, [a, b], settings, same or g.grid(2 * SCALE))
    if g.is_float:
        yield g.computed("POW", [g.given([3, 5]), np.float32([2, 3, 1, 0, 4])])
        yield g.computed("ADD_N", [g.given([3, 5]) for _ in range(4)])


def curves(g, x):
    """The activations that are fused, each on a tensor of `x()`."""
    for op in ("RELU", "RELU6", "RELU_N1_TO_1", "HARD_SWISH"):
        yield g.computed(op, [x()])
    yield g.computed("LEAKY_RELU", [x()], options("LeakyRelu", alpha=0.2))
    yield g.computed("LOGISTIC", [x()], grid=g.grid(1 / 256, 0))


def unary_ops(g):
    yield from curves(g, lambda: g.given([3, 7]))
    yield g.computed("TANH", [g.given([23])], grid=g.grid(1 / 128, 128))
    if not g.is_float:
        return
    for op in ("ABS", "NEG", "SIGN", "SQUARE", "EXP", "FLOOR", "CEIL", "ELU", "RELU_0_TO_1"):
        yield g.computed(op, [g.given([3, 7])])
    yield g.computed("ROUND", [g.fed(np.arange(-3, 3, 0.25, np.float32))])
    for op in ("SQRT", "RSQRT", "LOG"):
        yield g.computed(op, [g.fed(np.abs(g.values([3, 7])))])
    for approximate in (False, True):
        yield g.computed("GELU", [g.given([3, 7])], options("Gelu", approximate=approximate))


def conversions(g):
    other = "int8" if g.dtype == "uint8" else "uint8"
    yield g.result("DEQUANTIZE", [g.given([5, 9])])
    yield g.result("CAST", [g.fed(g.values([5, 9]))])
    yield g.result("QUANTIZE", [g.given([5, 9])], None, other, 0.02, 100)
    yield g.computed("QUANTIZE", [g.given([5, 9])])
    # On each tie, and on the floats next to it.
    scale, zero_point = g.grid()
    ties = np.float32(scale) * np.arange(-170.5, 170, dtype=np.float32)
    reals = np.stack([np.nextafter(ties, np.float32(-9)), ties, np.nextafter(ties, np.float32(9))])
    yield g.computed("QUANTIZE", [g.fed(reals)], grid=(scale, zero_point))


def along_rows(g):
    for size in (1, 2, 5, 21, 70, 1001):
        shape = [g.between(2, 5), size]
        settings = options("Softmax", beta=g.pick(1.0, 4.0))
        yield g.computed("SOFTMAX", [g.given(shape)], settings, g.grid(1 / 256, 0))
        yield g.computed(
            "L2_NORMALIZATION", [g.given(shape)], options("L2Norm"), g.grid(1 / 128, 128)
        )
        if g.is_float:
            yield g.computed("LOG_SOFTMAX", [g.given(shape)])
    for op, table in (("ARG_MAX", "ArgMax"), ("ARG_MIN", "ArgMin")):
        for axis, dtype in ((0, "int64"), (1, "int32"), (2, "int64")):
            with_ties = g.fed(g.values([3, 9, 6]) // (1 if g.is_float else 64), *g.grid())
            settings = options(table, outputType=getattr(fb.TensorType, dtype.upper()))
            yield g.result(op, [with_ties, np.array(axis)], settings, dtype)


def resizing(g):
    for case in range(18):
        op = ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")[case % 2]
        modes = {"alignCorners": case % 3 == 1, "halfPixelCenters": case % 3 == 2}
        settings = options(op.title().replace("_", ""), **modes)
        yield g.moved(
            op, g.given(g.shape(4)), [g.between(1, 9), g.between(1, 9)], settings=settings
        )


def movements(g):
    for rank in (2, 3, 4, 4):
        shape, axis = [size + 1 for size in g.shape(rank)], g.between(0, rank - 1)
        x, grid = g.given(shape), g.grid()
        margins = [[g.between(0, 1), g.between(0, size - 1)] for size in shape]
        begin = [g.between(0, size - 1) for size in shape]
        steps = [g.pick(1, 2, -1, -2) for _ in shape]
        ends = [99 if step > 0 else -99 for step in steps]
        yield g.moved("TRANSPOSE", x, g.random.permutation(rank))
        rest = np.subtract(shape, begin)
        yield g.scaled(g.op("SLICE", [x, begin, [-1] * rank], rest, None, g.dtype), *g.grid_of(x))
        yield g.moved("STRIDED_SLICE", x, begin, ends, steps, settings=options("StridedSlice"))
        yield g.moved("REVERSE_V2", x, [axis])
        yield g.moved("TILE", x, [g.between(1, 2) for _ in shape])
        yield g.moved("BROADCAST_TO", x, [2, *shape])
        yield g.moved("RESHAPE", x, [-1])
        yield g.moved("GATHER", x, [[1, 0], [1, 1]], settings=options("Gather", axis=axis))
        yield g.moved("PAD", x, margins)
        yield g.moved("PADV2", x, margins, g.known([1], g.grid_of(x)))
        for mode in (0, 1):
            yield g.moved("MIRROR_PAD", x, margins, settings=options("MirrorPad", mode=mode))
        # Stock rescales the parts only in uint8.
        parts = [make(shape, None if g.dtype == "uint8" else grid) for make in (g.given, g.known)]
        yield g.computed("CONCATENATION", parts, options("Concatenation", axis=axis), grid)
        yield g.moved("PACK", x, x, settings=options("Pack", valuesCount=2, axis=axis))
        for op, operands, settings, count in [
            ("SPLIT_V", [x, [1, -1], np.array(axis)], options("SplitV", numSplits=2), 2),
            ("SPLIT", [np.array(0), x], options("Split", numSplits=shape[0]), shape[0]),
            ("UNPACK", [x], options("Unpack", num=shape[axis], axis=axis), shape[axis]),
        ]:
            pieces = [g.scaled(g.tensor([1], g.dtype), *g.grid_of(x)) for _ in range(count)]
            yield from g.node(op, operands, pieces, settings)
    x = g.given([6, 4, 6, 12])
    yield g.moved("SPACE_TO_DEPTH", x, settings=options("SpaceToDepth", blockSize=2))
    yield g.moved("DEPTH_TO_SPACE", x, settings=options("DepthToSpace", blockSize=2))
    yield g.moved("SPACE_TO_BATCH_ND", x, [3, 2], [[2, 0], [1, 3]])
    yield g.moved("BATCH_TO_SPACE_ND", x, [3, 1], [[1, 2], [1, 0]])


def long_graph(g):
    """Tensors of several sizes share buffers, and some are read long after they were made."""
    made = [(g.given([1, 3, 5, 6]), 6)]
    for _ in range(30):
        x, depth = g.pick(*made)
        channels = g.pick(3, 6, 9)
        y = g.pointwise(g.moved("RESHAPE", x, [1, 3, 5, depth]), depth, channels)
        others = [tensor for tensor, width in made if width == channels]
        made.append((g.computed("ADD", [y, g.pick(y, *others)], options("Add")), channels))
    yield from (tensor for tensor, _ in made[5::5])


def assert_as_in_stock(g, outputs, folder):
    """8-bit values may be a step from stock's, but are exactly those of Pare's reference."""
    model = g.save(folder / "model.tflite", *outputs)
    expected = reference_outputs(model, g.feeds)
    # Results that are all saturated would agree whatever the kernels did.
    assert np.mean([len(np.unique(values)) > 1 for values in expected]) > 0.7
    got = run_pare(model, g.feeds, folder, *ON_DEVICE)
    if not g.is_float:
        assert_close(got, run_pare(model, g.feeds, folder, "--backend", "reference"), 0)
    for place, (a, b) in enumerate(zip(got, expected, strict=True)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), place
        allowed = 1 if a.itemsize == 1 else 1e-5 * np.abs(b).max()
        assert np.abs(a.astype(float) - b).max() <= allowed, place
    return model


FAMILIES = [convolutions, transposed_convolutions, dense_layers, batch_products, pools, reductions]
FAMILIES += [binary_ops, unary_ops, along_rows, resizing, movements, long_graph]
FAMILIES += [conversions, rounding]
# The first two are about 8 bits, and stock has no such kernel for the last.
LEFT_OUT = [(conversions, "float32"), (rounding, "float32"), (batch_products, "uint8")]


@pytest.mark.parametrize(
    ("family", "dtype"), [(f, t) for f in FAMILIES for t in TYPES if (f, t) not in LEFT_OUT]
)
def test_a_family_of_ops(family, dtype, tmp_path):
    g = Cases(dtype)
    assert_as_in_stock(g, list(family(g)), tmp_path)


def kernels_of(model):
    report = pare_json("bench", model, *ON_DEVICE, "--profile", "--runs", 1, "--warmup", 1)
    return [layer["kernel"] for layer in report["layers"]]


@pytest.mark.parametrize("dtype", TYPES)
def test_activations_are_fused_unless_their_input_is_needed(dtype, tmp_path):
    g = Cases(dtype)
    x = g.given([1, 3, 3, 5])
    outputs = list(curves(g, lambda: g.pointwise(x, 5, 6)))
    expected = ["convolve", "fused"] * len(outputs)

    chain = g.computed("ADD", [x, x], options("Add"))
    for op in ("RELU", "RELU_N1_TO_1", "HARD_SWISH", "RELU6"):
        chain = g.moved(op, chain)
    expected += ["binary", "fused", "fused", "fused", "copy" if g.is_float else "fused"]

    for gate_is_needed in (False, True):
        y = g.pointwise(x, 5, 6)
        gate = g.computed("LOGISTIC", [y], grid=g.grid(1 / 256, 0))
        outputs += [g.computed("MUL", [y, gate], options("Mul")), *[gate] * gate_is_needed]
        expected += ["convolve", *(["copy", "binary"] if gate_is_needed else ["fused", "fused"])]

    kept, shared = g.pointwise(x, 5, 6), g.pointwise(x, 5, 6)
    outputs += [chain, kept, *(g.computed("RELU", [y]) for y in (kept, shared, shared))]
    expected += ["convolve", "convolve", "copy", "copy", "copy"]
    assert kernels_of(assert_as_in_stock(g, outputs, tmp_path)) == expected


def test_floats_with_8_bit_weights(tmp_path):
    g = Cases("float32")

    def weights(*shape, scales=1, axis=0):
        return g.stored(g.noise(shape, "int8"), g.random.uniform(0.001, 0.002, scales), axis)

    # The last row is all zeros, and so has no grid.
    rows = g.fed(g.values([3, 1280]) * np.float32([[1], [50], [0]]))
    images, bias = g.given([2, 5, 4, 6]), g.stored(g.noise([6]))
    steps = {"strideH": 1, "strideW": 1}
    depthwise = options("DepthwiseConv2D", depthMultiplier=1, **steps)
    layers = [
        ("CONV_2D", [images, weights(6, 3, 3, 6), bias], options("Conv2D", **steps)),
        ("CONV_2D", [images, weights(6, 3, 3, 6, scales=6), bias], options("Conv2D", **steps)),
        ("DEPTHWISE_CONV_2D", [images, weights(1, 3, 3, 6, scales=6, axis=3), bias], depthwise),
    ]
    for asymmetric in (False, True):
        flag = {"asymmetricQuantizeInputs": asymmetric}
        layers += [
            ("FULLY_CONNECTED", [rows, weights(6, 1280), bias], options("FullyConnected", **flag)),
            ("BATCH_MATMUL", [g.given([2, 5, 6]), weights(6, 7)], options("BatchMatMul", **flag)),
        ]
    model = g.save(tmp_path / "model.tflite", *(g.computed(*layer) for layer in layers))
    got = run_pare(model, g.feeds, tmp_path, *ON_DEVICE)
    assert_close(got, run_stock(model, g.feeds, delegate=False), 1e-4)


def test_more_groups_than_one_row_of_the_grid_holds(tmp_path):
    g = Cases("uint8")
    assert_as_in_stock(g, [g.moved("TRANSPOSE", g.given([2, 66_001]), [1, 0])], tmp_path)
