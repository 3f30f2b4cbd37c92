"""The Fashion-MNIST classifier's samples, and what stock LiteRT makes of its files."""

import gzip

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import FASHION_DATA, stock


def fashion(split, count):
    pixels, labels = (
        gzip.decompress((FASHION_DATA / f"{split}-{name}-ubyte.gz").read_bytes())
        for name in ("images-idx3", "labels-idx1")
    )
    images = np.frombuffer(pixels, np.uint8, count * 784, 16).reshape(-1, 28, 28, 1)
    return (images / 255).astype(np.float32), np.frombuffer(labels, np.uint8, count, 8)


TEST_IMAGES, TEST_LABELS = fashion("t10k", 1000)


def weights_of(model):
    """Of each convolution and dense layer but the depthwise ones, as stock unpacks them."""
    interpreter = Interpreter(
        str(model),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    interpreter.invoke()
    ops = interpreter._get_ops_details()
    layers = [op for op in ops if op["op_name"] in ("CONV_2D", "FULLY_CONNECTED")]
    return [interpreter.get_tensor(op["inputs"][1]) for op in layers]


def pruned_weights(model):
    return [w.reshape(len(w), -1) for w in weights_of(model)[1:-1]]


def zeros_in(weights):
    return sum(int((w == 0).sum()) for w in weights)


def assert_exact(model, sparsity):
    weights = pruned_weights(model)
    assert zeros_in(weights) == round(sparsity * sum(w.size for w in weights))


def top1(model, count=None):
    images, labels = fashion("t10k", count) if count else (TEST_IMAGES, TEST_LABELS)
    interpreter = stock(model)
    interpreter.allocate_tensors()
    classes = []
    for image in images:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image[None])
        interpreter.invoke()
        classes.append(
            interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).argmax()
        )
    return np.mean(classes == labels)
