"""Steps that learn from samples do no harm when the samples are few, alike or lopsided."""

import numpy as np
import pytest
from harness import pare
from mobile_nets import Net
from quantized import quantize, stock_error
from small_models import Graph, Stored

ANY_LOSS = ("--max-drop=100", "--threads=1")
RANDOM = np.random.default_rng(0)
FRAMES = RANDOM.uniform(-1, 1, (140, 8, 8, 3)).astype("float32")
UNSEEN = FRAMES[40:]
POOR_SAMPLES = {
    "one": FRAMES[:1],
    "three": FRAMES[:3],
    "copies": np.repeat(FRAMES[:1], 60, 0),
    "one scene": (FRAMES[0] + 0.02 * RANDOM.normal(size=(60, 8, 8, 3))).astype("float32"),
    "four scenes": np.repeat(FRAMES[:4], 30, 0),
}


@pytest.fixture
def classifier(tmp_path):
    net = Net((8, 8))
    x = net.mean(net.pointwise(net.depthwise(net.stem())), keep=False)
    x = net.dense(x, net.weights(48, 32), np.zeros(48), "RELU")
    return net.save(tmp_path / "model.tflite", net.classifier(x, 10))


def pruned(source, samples=None, *flags):
    model = source.with_name("pruned.tflite")
    if samples is not None:
        np.save(source.with_name("samples.npy"), samples)
        flags += ("--data", source.with_name("samples.npy"))
    pare("prune", source, "-o", model, "--sparsity=0.5", *ANY_LOSS, *flags)
    return model


def dense_weights(model):
    pare("densify", model, "-o", model.with_name("dense.tflite"))
    stored = Stored(model.with_name("dense.tflite"))
    return [stored.values(operands[1]) for operands in stored.operands("FULLY_CONNECTED")]


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
@pytest.mark.parametrize("samples", POOR_SAMPLES)
def test_quantizing_is_no_worse_than_plain(samples, scheme, classifier):
    def error(*flags):
        model, _ = quantize(classifier, scheme, *ANY_LOSS, *flags, samples=POOR_SAMPLES[samples])
        return stock_error(model, classifier, UNSEEN)

    assert error() < 1.1 * error("--plain")


@pytest.mark.parametrize("samples", POOR_SAMPLES)
def test_a_refit_is_no_worse_than_magnitude(samples, classifier):
    without = stock_error(pruned(classifier), classifier, UNSEEN)
    assert (
        stock_error(pruned(classifier, POOR_SAMPLES[samples]), classifier, UNSEEN) < 1.1 * without
    )


def test_a_step_is_used_only_if_its_trial_was_won(classifier):
    _, report = quantize(classifier, "uint8", *ANY_LOSS, samples=FRAMES)
    taken = [trial for trial in report["trials"] if trial["taken"]]
    assert taken and all(trial["error_with"] < trial["error_without"] for trial in taken)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_seldom_active_channels_get_no_huge_weights(seed, tmp_path):
    random = np.random.default_rng(seed)
    weights = [random.normal(size=(64, 64)) / 8 for _ in range(3)]
    g = Graph()
    x = g.dense(g.input([1, 64]), weights[0], -np.linspace(0, 5, 64), "RELU")
    x = g.dense(x, weights[1], -np.linspace(0, 0.5, 64), "RELU")
    source = g.save(tmp_path / "model.tflite", g.dense(x, weights[2]))
    samples, unseen = np.split(random.normal(size=(4400, 64)).astype("float32"), [4000])
    by_magnitude = stock_error(pruned(source), source, unseen)
    model = pruned(source, samples)
    assert stock_error(model, source, unseen) < 0.5 * by_magnitude
    assert np.abs(dense_weights(model)[1]).max() < 1.6 * np.abs(weights[1]).max()


@pytest.mark.parametrize("same_bias", [True, False])
def test_shared_weights_stay_one_constant(same_bias, tmp_path):
    g = Graph()
    shared, bias = g.constant(RANDOM.normal(size=(64, 64)) / 6), g.constant(RANDOM.normal(size=64))
    x = g.dense(g.input([1, 64]), RANDOM.normal(size=(64, 64)) / 8)
    x = g.dense(x, shared, bias, "RELU")
    x = g.dense(x, shared, bias if same_bias else RANDOM.normal(size=64), "RELU")
    source = g.save(tmp_path / "model.tflite", g.dense(x, RANDOM.normal(size=(10, 64))))
    samples = RANDOM.normal(size=(300, 64)).astype("float32")
    model = pruned(source, samples)
    assert np.mean(dense_weights(model)[1] == 0) == 0.5
    for result in (model, quantize(source, "int8", *ANY_LOSS, samples=samples)[0]):
        _, first, second, _ = Stored(result).operands("FULLY_CONNECTED")
        assert first[1] is second[1]
