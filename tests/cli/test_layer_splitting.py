"""pare quantize splits a layer whose channels need unlike grids, where a layer has only one."""

import numpy as np
import pytest
from quantized import quantize, stock_error
from small_models import Graph, Stored, options

WIDTH, INPUTS, SIDE = 32, 8, 8
LOUD = [3, 10, 17, 30]
SAMPLES, UNSEEN = np.split(
    np.random.default_rng(0).normal(size=(300, SIDE, SIDE, INPUTS)).astype("float32"), [200]
)
RELU6 = 3


def separable_block(folder, loudness=30, zeros=0.0):
    """A few channels have large weights and saturate at both ends, so they cannot be scaled down.

    The others span all of the ReLU6 too. A PAD stands before the depthwise layer, as in Keras.
    """
    random = np.random.default_rng(1)
    first = random.normal(size=(WIDTH, 1, 1, INPUTS)) / 3
    first[LOUD] *= loudness
    first[random.random(first.shape) < zeros] = 0
    taps = random.uniform(-0.3, 0.5, size=(1, 3, 3, WIDTH))
    last = random.normal(size=(6, 2, 2, WIDTH)) / 20

    g = Graph()
    steps = {"strideH": 1, "strideW": 1, "padding": 1}
    clipped = {**steps, "fusedActivationFunction": RELU6}
    shape = [1, SIDE, SIDE, WIDTH]
    x = g.input([1, SIDE, SIDE, INPUTS])
    x = g.op("CONV_2D", [x, first, np.full(WIDTH, 3.0)], shape, options("Conv2D", **clipped))
    margins = np.array([[0, 0], [1, 1], [1, 1], [0, 0]], "int32")
    x = g.op("PAD", [x, margins], [1, SIDE + 2, SIDE + 2, WIDTH])
    depthwise = options("DepthwiseConv2D", depthMultiplier=1, **clipped)
    x = g.op("DEPTHWISE_CONV_2D", [x, taps, np.zeros(WIDTH)], shape, depthwise)
    shape = [1, SIDE - 1, SIDE - 1, 6]
    x = g.op("CONV_2D", [x, last, np.zeros(6)], shape, options("Conv2D", **steps))
    x = g.op("ADD", [x, np.full(6, 0.1)], shape, options("Add"), name="tail")
    return g.save(folder / "model.tflite", x)


@pytest.mark.parametrize("flags", [["uint8"], ["int8", "--per-tensor"]])
def test_parts_cut_the_error_in_stock_and_add_no_weight(flags, tmp_path):
    original = separable_block(tmp_path)
    model, report = quantize(original, *flags, samples=SAMPLES)
    assert report["split_layers"] == 2
    stored = Stored(model)
    widths = [stored.values(node[1]).shape[0] for node in stored.operands("CONV_2D")[:-1]]
    assert len(widths) > 1 and sum(widths) == WIDTH
    assert len(stored.operands("CONCATENATION")) == 1
    split = stock_error(model, original, UNSEEN)

    model, report = quantize(original, *flags, "--target=nnapi", samples=SAMPLES)
    assert report["split_layers"] == 0
    assert split < 0.7 * stock_error(model, original, UNSEEN)


@pytest.mark.parametrize(
    ("scheme", "block"),
    [("int8", {}), ("uint8", {"loudness": 1}), ("uint8", {"zeros": 0.5})],
    ids=["a grid for each channel", "even channels", "pruned"],
)
def test_layers_stay_whole(scheme, block, tmp_path):
    model, report = quantize(separable_block(tmp_path, **block), scheme, samples=SAMPLES)
    assert report["split_layers"] == 0 and not Stored(model).operands("CONCATENATION")


def test_a_node_behind_a_split_keeps_its_recipe(tmp_path):
    model, report = quantize(separable_block(tmp_path), "uint8", "--skip=tail", samples=SAMPLES)
    assert report["split_layers"] == 2
    assert [(node["name"], node["op"]) for node in report["exceptions"]] == [("tail", "ADD")]
    assert len(Stored(model).operands("DEQUANTIZE")) == 1
