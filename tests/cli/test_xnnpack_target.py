"""prune and inspect with --target xnnpack, against stock LiteRT's own sparse kernels."""

import numpy as np
import pytest
from harness import assert_close, pare, pare_json, refused, run_pare, run_stock
from mobile_nets import WIDTH, Net
from small_models import Stored
from sparse_stock import SparseStock

ANY_LOSS = ("--max-drop", 100)
TARGET = ("--target", "xnnpack", *ANY_LOSS)


@pytest.fixture(scope="module")
def phone():
    stock = SparseStock()
    yield stock
    stock.close()


def image_for(net):
    return [np.random.default_rng(1).uniform(-1, 1, net.shape(net.image)).astype("float32")]


def behaviour(phone, model, image):
    """Sparse kernels add in another order than dense ones, which shows in the last bits."""
    dense = model.with_name("densified.tflite")
    pare("densify", model, "-o", dense)
    got, expected = phone.run(model, image), phone.run(dense, image)
    if got is None or got[0].shape != expected[0].shape:
        return "faulty"
    error = np.abs(got[0] - expected[0]).max() / np.abs(expected[0]).max()
    return "dense" if error == 0 else "sparse" if error < 1e-4 else "faulty"


def verdict(model):
    found = pare_json("inspect", model, "--target", "xnnpack")
    return "faulty" if found["faulty"] else "sparse" if found["sparse"] else "dense"


def separable(net, x, size=3, stride=2, padding="SAME"):
    return net.pointwise(net.depthwise(x, size, stride, padding))


def excited(net, x, pooled):
    """Squeeze-and-excitation with a hard sigmoid."""
    gate = net.pointwise(net.pointwise(pooled), activation="NONE")
    gate = net.unary("RELU6", net.binary("ADD", gate, np.array(3.0)))
    return net.binary("MUL", x, net.binary("DIV", gate, np.array(6.0)))


def convolution_head(net, pooled, classes):
    return net.reshape(net.pointwise(pooled, classes, "NONE", zeros=0), 1, classes)


def slim_v1(net):
    return convolution_head(net, net.average_pool(separable(net, net.stem())), 4)


def keras_v1(net):
    x = separable(net, separable(net, net.stem(), stride=1), padding=(0, 1))
    return convolution_head(net, net.mean(x), 1000)


def keras_v2(net):
    x = separable(net, net.pointwise(net.stem()), padding=(0, 1))
    x = net.binary("ADD", x, separable(net, net.pointwise(x), stride=1))
    return net.classifier(net.mean(x, keep=False), 100)


def keras_v3(net):
    x = net.unary("HARD_SWISH", net.stem(x=net.binary("MUL", net.image, np.array(0.5))))
    x = net.depthwise(net.pointwise(x), 5, 2, (1, 2))
    x = net.pointwise(excited(net, x, net.mean(x)))
    x = net.binary("MUL", x, net.unary("RELU6", net.binary("SUB", x, np.array(-3.0))))
    return convolution_head(net, net.unary("HARD_SWISH", net.pointwise(net.mean(x), zeros=0)), 10)


def efficient_net(net):
    x = separable(net, net.stem(), 5)
    x = excited(net, x, net.reshape(net.mean(x, keep=False), 1, 1, 1, WIDTH))
    return net.mean(net.pointwise(x))


def pytorch_style(net):
    return net.mean(separable(net, net.stem((1, 1)), padding=(1, 1)))


def mixed_padding(net):
    return net.mean(separable(net, net.stem((1, 1))), keep=False)


def upscaler(net):
    x = net.binary("ADD", separable(net, net.stem()), net.weights(1, 4, 1, 1))
    return net.depth_to_space(net.pointwise(net.resize(x, halfPixelCenters=True)))


@pytest.mark.parametrize(
    ("form", "size"),
    [
        (slim_v1, (16, 16)),
        (slim_v1, (17, 17)),
        (slim_v1, (18, 15)),
        (keras_v1, (16, 24)),
        (keras_v2, (16, 16)),
        (keras_v3, (16, 16)),
        (keras_v3, (4, 4)),
        (efficient_net, (20, 20)),
        (pytorch_style, (16, 16)),
        (mixed_padding, (16, 16)),
        (upscaler, (16, 12)),
    ],
)
def test_the_target_runs_sparse_and_computes_the_same(form, size, phone, tmp_path):
    net = Net(size)
    source, image = net.save(tmp_path / "source.tflite", form(net)), image_for(net)
    unpruned, pruned = tmp_path / "unpruned.tflite", tmp_path / "pruned.tflite"
    done = pare("prune", source, "-o", unpruned, "--sparsity", 0, *TARGET)
    assert "dense" in done.stderr
    assert_close(run_stock(unpruned, image), run_stock(source, image), 1e-5)
    done = pare("prune", source, "-o", pruned, "--sparsity", 0.8, *TARGET)
    assert "dense" not in done.stderr
    assert behaviour(phone, pruned, image) == verdict(pruned) == "sparse"
    assert_close(run_pare(pruned, image, tmp_path), run_stock(pruned, image))


def test_float16_before_or_after_runs_sparse(phone, tmp_path):
    net = Net()
    source, image = net.save(tmp_path / "source.tflite", keras_v3(net)), image_for(net)
    commands = [("quantize", "--type=float16", *ANY_LOSS), ("prune", "--sparsity=0.85", *TARGET)]
    for first, second in (commands, commands[::-1]):
        pare(first[0], source, "-o", tmp_path / "first.tflite", *first[1:])
        model = tmp_path / "second.tflite"
        pare(second[0], tmp_path / "first.tflite", "-o", model, *second[1:])
        assert behaviour(phone, model, image) == verdict(model) == "sparse"


def test_windows_move_only_for_fine_tuning(phone, tmp_path):
    net = Net()
    x = net.mean(separable(net, net.stem((1, 1)), 5), keep=False)
    source, model = net.save(tmp_path / "source.tflite", x), tmp_path / "pruned.tflite"
    np.save(tmp_path / "x.npy", net.random.normal(size=(20, 16, 16, 3)).astype("float32"))
    command = ("prune", source, "-o", model, "--sparsity", 0.8, *TARGET)
    for flags in ((), ("--data", tmp_path / "x.npy")):
        message = refused(*command, *flags)
        assert "padding" in message and "--steps" in message
    pare(*command, "--data", tmp_path / "x.npy", "--steps", 10)
    assert behaviour(phone, model, image_for(net)) == "sparse"


TAILS = {
    "mean": lambda net, x: net.mean(x, keep=False),
    "sum": lambda net, x: net.mean(x, keep=False, op="SUM"),
    "dense head": lambda net, x: net.classifier(net.mean(x), 300),
    "tanh": lambda net, x: net.mean(net.unary("TANH", x), keep=False),
    "wide head": lambda net, x: convolution_head(net, net.mean(x), 300),
    "pooling": lambda net, x: net.average_pool(x),
    "difference": lambda net, x: net.mean(net.binary("SUB", x, net.pointwise(x)), keep=False),
    # Left to itself, stock fails on these or gives wrong results.
    "kept axes": lambda net, x: net.mean(x),
    "narrow head": lambda net, x: convolution_head(net, net.mean(x), 4),
    "offset": lambda net, x: net.mean(
        net.pointwise(net.binary("ADD", x, np.array(3.0))), keep=False
    ),
    "gate": lambda net, x: net.mean(net.binary("MUL", x, net.mean(x)), keep=False),
    "features": lambda net, x: net.binary("MUL", x, net.pointwise(net.mean(x))),
}


@pytest.mark.parametrize("tail", TAILS)
def test_sparse_files_are_right_on_a_phone_and_inspect_knows_how_they_run(tail, phone, tmp_path):
    net = Net(zeros=0.85)
    x = net.pointwise(separable(net, net.stem((1, 1)), stride=1))
    source, image = net.save(tmp_path / "source.tflite", TAILS[tail](net, x)), image_for(net)
    model = tmp_path / "sparse.tflite"
    pare("sparsify", source, "-o", model)
    assert "DENSIFY" in Stored(model).ops
    assert behaviour(phone, model, image) == verdict(model) != "faulty"
    assert_close(phone.run(model, image), run_stock(source, image))
