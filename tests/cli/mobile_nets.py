"""Small image networks with seeded weights, from the parts that MobileNets are made of."""

import numpy as np
from ai_edge_litert import schema_py_generated as fb
from small_models import Graph, options

WIDTH = 32


class Net(Graph):
    """`zeros` is the share of zeros in the 1x1 weights. A padding is SAME, VALID or two amounts."""

    def __init__(self, size=(16, 16), zeros=0.0):
        super().__init__()
        self.random = np.random.default_rng(0)
        self.zeros = zeros
        self.image = self.input([1, *size, 3])

    def shape(self, x):
        return list(self.graph.tensors[x].shape)

    def weights(self, *shape, zeros=0.0):
        values = self.random.normal(size=shape) * (self.random.random(shape) >= zeros)
        return values * np.sqrt(2 / np.prod(shape[1:]) / (1 - zeros)) + 0.0

    def window(self, op, x, kernel, stride, padding, activation, **more):
        if not isinstance(padding, str):
            n, h, w, c = self.shape(x)
            padded = [n, h + sum(padding), w + sum(padding), c]
            x, padding = self.op("PAD", [x, [[0, 0], padding, padding, [0, 0]]], padded), "VALID"
        n, h, w, _ = self.shape(x)
        lost = kernel.shape[1] - 1 if padding == "VALID" else 0
        channels = len(kernel) if op == "CONV_2D" else kernel.shape[3]
        settings = options(
            "Conv2D" if op == "CONV_2D" else "DepthwiseConv2D",
            padding=getattr(fb.Padding, padding),
            strideH=stride,
            strideW=stride,
            fusedActivationFunction=getattr(fb.ActivationFunctionType, activation),
            **more,
        )
        shape = [n, -((lost - h) // stride), -((lost - w) // stride), channels]
        return self.op(op, [x, kernel, self.random.normal(size=channels) / 4], shape, settings)

    def stem(self, padding="SAME", x=None):
        x = self.image if x is None else x
        return self.window("CONV_2D", x, self.weights(WIDTH, 3, 3, 3), 2, padding, "RELU6")

    def depthwise(self, x, size=3, stride=1, padding="SAME"):
        kernel = self.random.normal(size=(1, size, size, self.shape(x)[3])) / size
        return self.window(
            "DEPTHWISE_CONV_2D", x, kernel, stride, padding, "RELU6", depthMultiplier=1
        )

    def pointwise(self, x, channels=WIDTH, activation="RELU6", zeros=None):
        zeros = self.zeros if zeros is None else zeros
        kernel = self.weights(channels, 1, 1, self.shape(x)[3], zeros=zeros)
        return self.window("CONV_2D", x, kernel, 1, "SAME", activation)

    def unary(self, op, x):
        return self.op(op, [x], self.shape(x))

    def binary(self, op, x, y):
        table = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}.get(op, "MaximumMinimum")
        return self.op(op, [x, y], self.shape(x), options(table))

    def mean(self, x, keep=True, op="MEAN"):
        n, _, _, c = self.shape(x)
        shape = [n, 1, 1, c] if keep else [n, c]
        return self.op(op, [x, [1, 2]], shape, options("Reducer", keepDims=keep))

    def average_pool(self, x):
        n, h, w, c = self.shape(x)
        settings = options(
            "Pool2D", padding=fb.Padding.VALID, strideH=1, strideW=1, filterHeight=h, filterWidth=w
        )
        return self.op("AVERAGE_POOL_2D", [x], [n, 1, 1, c], settings)

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, list(shape)], shape)

    def classifier(self, x, classes):
        return self.dense(x, self.weights(classes, self.shape(x)[-1]), np.zeros(classes))

    def resize(self, x, **settings):
        n, h, w, c = self.shape(x)
        settings = options("ResizeBilinear", **settings)
        return self.op("RESIZE_BILINEAR", [x, [2 * h, 2 * w]], [n, 2 * h, 2 * w, c], settings)

    def depth_to_space(self, x):
        n, h, w, c = self.shape(x)
        settings = options("DepthToSpace", blockSize=2)
        return self.op("DEPTH_TO_SPACE", [x], [n, 2 * h, 2 * w, c // 4], settings)
