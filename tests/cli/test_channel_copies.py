"""pare quantize fills dead channels with dithered copies of those that rounding harms most."""

import numpy as np
import pytest
from quantized import quantize, stock_error
from small_models import Graph, Stored, options

WIDTH, LIVE, SIDE = 16, 8, 8
SAMPLES, UNSEEN = np.split(np.random.default_rng(0).normal(size=(300, SIDE, SIDE, 4)), [200])


def separable_block(folder, zeros=()):
    """Its first channel has small values and a large effect. Half of the channels are dead."""
    random = np.random.default_rng(1)
    first = random.normal(size=(WIDTH, 1, 1, 4))
    first[0] /= 30
    first[zeros, 0, 0, 2] = 0
    bias = np.array([1.0] * LIVE + [-100.0] * (WIDTH - LIVE))
    taps = random.uniform(0.05, 0.2, size=(1, 3, 3, WIDTH))
    last = random.normal(size=(6, 1, 1, WIDTH)) / 20
    last[..., 0] = random.choice([-1, 1], size=(6, 1, 1))

    g = Graph()
    shape = [1, SIDE, SIDE, WIDTH]
    steps = {"strideH": 1, "strideW": 1}
    relu = {**steps, "fusedActivationFunction": 1}
    x = g.op(
        "CONV_2D", [g.input([1, SIDE, SIDE, 4]), first, bias], shape, options("Conv2D", **relu)
    )
    x = g.op(
        "DEPTHWISE_CONV_2D",
        [x, taps, np.zeros(WIDTH)],
        shape,
        options("DepthwiseConv2D", depthMultiplier=1, **relu),
    )
    x = g.op("CONV_2D", [x, last, np.zeros(6)], [*shape[:3], 6], options("Conv2D", **steps))
    return g.save(folder / "model.tflite", x)


def quantized(original, scheme):
    flags = ("--equalize=off", "--range-search=off")
    return quantize(original, scheme, *flags, samples=SAMPLES.astype("float32"))


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
def test_copies_cut_the_error_in_stock(scheme, tmp_path):
    original = separable_block(tmp_path)
    model, report = quantized(original, scheme)
    assert report["copied_channels"] == WIDTH - LIVE
    with_copies = stock_error(model, original, UNSEEN)

    original = separable_block(tmp_path, zeros=list(range(LIVE, WIDTH)))
    model, report = quantized(original, scheme)
    assert report["copied_channels"] == 0
    assert with_copies < 0.8 * stock_error(model, original, UNSEEN)


def test_no_copy_takes_the_place_of_a_zero(tmp_path):
    model, report = quantized(separable_block(tmp_path, zeros=[9, 10, 15]), "int8")
    stored = Stored(model)
    is_used = stored.values(stored.operands("CONV_2D")[0][1]).reshape(WIDTH, -1).any(axis=1)
    assert report["copied_channels"] == 5 and np.flatnonzero(~is_used).tolist() == [9, 10, 15]
