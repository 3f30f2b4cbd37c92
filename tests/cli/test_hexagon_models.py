"""Whole networks on the DSP: in one partition, and faster for being pruned."""

import numpy as np
import pytest
from fashion import pruned_weights
from harness import ANY_LOSS, assert_close, pare, pare_json, refused, run_pare, run_stock
from mobile_nets import Net
from recorded import FOLDER, values
from stored_models import reference_outputs

DETECTION = "TFLite_Detection_PostProcess"
FOR_DSP = ["--target", "hexagon"]


def quantized(source, images, path, *flags):
    np.save(path.with_suffix(".npy"), images)
    flags = ["--data", path.with_suffix(".npy"), *FOR_DSP, "--plain", *ANY_LOSS, *flags]
    pare("quantize", source, "-o", path, *flags)
    return path


def run_in_one_partition(model, inputs, scratch, on_cpu):
    """Asserts that the DSP runs all but the ops `on_cpu`, exactly, and returns the outputs."""
    report = pare_json("inspect", model, *FOR_DSP)
    assert len(report["partitions"]) == 1 and report["multiply_share_on_dsp"] == 1
    assert {node["op"] for node in report["on_cpu"]} <= on_cpu
    expected = run_pare(model, inputs, scratch, "--backend", "reference")
    done = pare_json("run", model, scratch / "given0.npy", "-o", scratch, "--backend", "hexagon")
    assert done["backends"]["hexagon"] == report["nodes_on_dsp"]
    got = [np.load(output["file"]) for output in done["outputs"]]
    assert_close(got, expected, 0)
    return got


@pytest.mark.parametrize("name", ["ssd_mobilenet", "mobilenet_v3", "efficientnet_lite", "unet"])
def test_a_network_is_one_partition(name, tmp_path):
    folder = FOLDER / f"tflite_{name}"
    (image,), _ = values(folder.name)
    pixels = [np.floor(image * 127).astype(np.int8)]
    got = run_in_one_partition(folder / "int8.tflite", pixels, tmp_path, {"DEQUANTIZE", DETECTION})
    assert_close(got, run_stock(folder / "int8.tflite", pixels, delegate=False), 0.03)

    for kind in ("uint8", "int8"):
        model = quantized(folder / "model.tflite", image, tmp_path / "m.tflite", "--type", kind)
        on_cpu = {"DEQUANTIZE", DETECTION} if name == "ssd_mobilenet" else set()
        run_in_one_partition(model, [image], tmp_path, on_cpu)


def mobilenet_v1(path):
    net = Net((224, 224))
    x = net.stem()
    for width in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if width > max(net.shape(x)[3], 64) else 1
        x = net.pointwise(net.depthwise(x, stride=stride), width)
    return net.save(path, net.classifier(net.mean(x, keep=False), 1000))


def steps_in(weights):
    """For each tile and each of its 32 outputs, the weights that it keeps, in fours."""
    kept = (weights != 0).reshape(len(weights) // 32, 32, -1, 32).sum(3)
    return kept.transpose(0, 2, 1) / 4


def assert_balanced(weights):
    steps = steps_in(weights)
    assert (steps == np.floor(steps[..., :1])).all()


def test_pruning_for_the_dsp_saves_a_third_of_mobilenets_packets(tmp_path):
    source, pruned = mobilenet_v1(tmp_path / "source.tflite"), tmp_path / "pruned.tflite"
    report = pare_json("prune", source, "-o", pruned, "--sparsity", 0.8, *FOR_DSP, *ANY_LOSS)
    assert report["pattern"] == "balanced 32x32"
    assert report["sparsity"] == pytest.approx(0.8, abs=1e-3)
    image = np.random.default_rng(0).uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32)
    dense = quantized(source, image, tmp_path / "dense.tflite")
    sparse = quantized(pruned, image, tmp_path / "sparse.tflite")
    for before, after in zip(pruned_weights(pruned), pruned_weights(sparse), strict=True):
        assert_balanced(before)
        assert (after[before == 0] == 128).all()

    pixels = [np.rint((image + 1) * 127.5).astype(np.uint8)]
    (got,) = run_pare(sparse, pixels, tmp_path, "--backend", "hexagon", "--strict")
    assert len(np.unique(got)) > 50
    np.testing.assert_array_equal(got, reference_outputs(sparse, pixels)[0])

    slow, fast = (pare_json("bench", model, "--backend", "hexagon") for model in (dense, sparse))
    assert [layer["kernel"] for layer in fast["layers"]].count("hvx sparse matrix") == 13
    assert slow["counters"]["packets"] >= 1.5 * fast["counters"]["packets"]


@pytest.fixture
def small(tmp_path):
    """Of its four inner layers, the third has too few inputs to gain."""
    net = Net((8, 8))
    x = net.stem()
    for width in (64, 16, 32, 64):
        x = net.pointwise(x, width)
    return net.save(tmp_path / "small.tflite", net.classifier(net.mean(x, keep=False), 10))


@pytest.mark.parametrize("steps", [0, 10])
def test_the_refit_and_fine_tuning_keep_the_pattern(small, out, tmp_path, steps):
    images = np.random.default_rng(0).uniform(-1, 1, (24, 8, 8, 3)).astype(np.float32)
    np.save(tmp_path / "x.npy", images)
    flags = ["--data", tmp_path / "x.npy", "--steps", steps, "--threads", 1, *ANY_LOSS]
    pare("prune", small, "-o", out, "--sparsity", 0.6, *FOR_DSP, *flags)
    first, half_tile, narrow, last = pruned_weights(out)
    assert narrow.all() and not (first.all() and last.all())
    for weights in (first, np.tile(half_tile, (2, 1)), last):
        assert_balanced(weights)


def test_the_sparsity_is_a_share_of_multiplies_unless_weights_are_asked_for(out, tmp_path):
    net = Net((16, 16))
    x = net.pointwise(net.depthwise(net.pointwise(net.stem(), 128), stride=2), 128)
    model = net.save(tmp_path / "m.tflite", net.classifier(net.mean(x, keep=False), 10))
    first = pare_json("inspect", model)["layers"][1]["name"]
    command = ["prune", model, "-o", out, "--sparsity", 0.75, *FOR_DSP, *ANY_LOSS]
    command += ["--layer-sparsity", f"{first}=0.625"]
    assert pare_json(*command)["multiplies_skipped"] == 0.75
    assert pare_json(*command, "--budget", "weights")["sparsity"] == 0.75


def test_the_target_takes_no_other_pattern_and_warns_of_few_zeros(small, out):
    command = ["prune", small, "-o", out, *FOR_DSP, *ANY_LOSS]
    assert "pattern of its own" in refused(*command, "--sparsity", 0.8, "--block", "4x1")
    assert "pattern of its own" in refused(*command, "--pattern", "2:4")
    assert "the DSP will run this model dense" in pare(*command, "--sparsity", 0.2).stderr
    assert "warning" not in pare(*command, "--sparsity", 0.8).stderr
