"""pare bench, the simd backend against stock LiteRT, and the xnnpack target."""

import os

import numpy as np
import pytest
from harness import (
    ANY_LOSS,
    FASHION,
    assert_close,
    pare,
    pare_json,
    refused,
    run_pare,
    run_stock,
)

SOURCE = FASHION / "model.ckpt.meta"
IMAGE = [np.load(FASHION / "in0.npy")[:1]]


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    path = tmp_path_factory.mktemp("dense") / "dense.tflite"
    pare("convert", SOURCE, "-o", path)
    return path


@pytest.fixture(scope="module")
def pruned(dense):
    path = dense.with_name("pruned.tflite")
    pare("prune", dense, "-o", path, "--sparsity", 0.85, *ANY_LOSS)
    return path


def test_bench_compares_two_models(dense, pruned):
    result = pare_json("bench", pruned, "--against", dense, "--runs", 23)
    for side in result, result["against"]:
        latency = side["latency_ms"]
        assert 0 < latency["min"] <= latency["median"] <= latency["p90"]
        assert (side["runs"], side["emulated"]) == (23, False)
        assert side["load_ms"] > 0 and side["arena_bytes"] > 28 * 28 * 4
    medians = result["against"]["latency_ms"]["median"], result["latency_ms"]["median"]
    assert result["speedup"] == pytest.approx(medians[0] / medians[1])


def test_profile_names_kernels_and_says_why_layers_are_dense(dense, pruned):
    def convolutions(model, backend):
        layers = pare_json("bench", model, "--profile", "--backend", backend, "--runs", 2)["layers"]
        found = [layer for layer in layers if layer["op"] == "CONV_2D"]
        assert found and all(layer["backend"] == backend and layer["ms"] > 0 for layer in found)
        return found

    assert all("too few" in layer["why_dense"] for layer in convolutions(dense, "simd"))
    assert any(layer["kernel"].startswith("sparse") for layer in convolutions(pruned, "simd"))
    convolutions(pruned, "xnnpack")
    table = pare("bench", dense, "--profile", "--backend", "simd").stdout
    assert "not sparse: 0% of its weights" in table


def test_sparse_kernels_agree_with_stock(pruned, tmp_path):
    got = run_pare(pruned, IMAGE, tmp_path, "--backend", "simd", "--threads", 2)
    assert_close(got, run_stock(pruned, IMAGE))


def test_an_unknown_instruction_set_is_refused(dense):
    done = pare("bench", dense, code=2, env=os.environ | {"PARE_INSTRUCTION_SET": "mmx"})
    assert "no instruction set 'mmx'" in done.stderr


def colour_network(path, size):
    """A GraphDef of a small MobileNet with SAME padding and average pooling."""
    random = np.random.default_rng(0)

    def node(name, op, inputs="", **attributes):
        text = "".join(f' input: "{source}"' for source in inputs.split())
        text += "".join(f' attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attributes.items())
        return f'node {{ name: "{name}" op: "{op}"{text} }}\n'

    def dims(shape):
        return " ".join(f"dim {{ size: {length} }}" for length in shape)

    def window(step):
        return f"list {{ i: [1, {step}, {step}, 1] }}"

    real = "type: DT_FLOAT"
    text = node("0", "Placeholder", dtype=real, shape=f"shape {{ {dims([1, size, size, 3])} }}")
    layers = [
        ("Conv2D", (3, 3, 3, 8), 2),
        ("Conv2D", (1, 1, 8, 16), 1),
        ("DepthwiseConv2dNative", (3, 3, 16, 1), 2),
        ("Conv2D", (1, 1, 16, 32), 1),
    ]
    for i, (op, shape, stride) in enumerate(layers):
        values = random.normal(0, 0.3, shape).round(4).ravel().tolist()
        tensor = (
            f"tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims(shape)} }} float_val: {values} }}"
        )
        text += node(f"w{i}", "Const", dtype=real, value=tensor)
        text += node(i + 1, op, f"{i} w{i}", T=real, strides=window(stride), padding='s: "SAME"')
    whole = window(-(-size // 4))
    text += node("y", "AvgPool", "4", T=real, ksize=whole, strides=window(1), padding='s: "VALID"')
    path.write_text(text)
    return path


def broken_rules(model):
    verdict = pare_json("inspect", model, "--target", "xnnpack")
    assert verdict["sparse"] == (not verdict["broken_rules"])
    return {rule["rule"] for rule in verdict["broken_rules"]}


@pytest.mark.parametrize("size", [17, 16])
def test_pruning_for_xnnpack_makes_a_model_qualify(tmp_path, size):
    source = colour_network(tmp_path / "net.pbtxt", size)
    assert broken_rules(source) == {"closing", "storage"}
    pare("inspect", source, "--target", "xnnpack", "--strict", code=1)

    rewritten = tmp_path / "rewritten.tflite"
    pare("prune", source, "-o", rewritten, "--sparsity", 0, "--target", "xnnpack")
    assert broken_rules(rewritten) == {"sparsity", "storage"}
    image = [np.random.default_rng(1).uniform(-1, 1, (1, size, size, 3)).astype(np.float32)]
    before, after = run_pare(source, image, tmp_path), run_stock(rewritten, image)
    assert np.allclose(before[0], after[0], atol=1e-5)

    sparse = tmp_path / "sparse.tflite"
    pare("prune", source, "-o", sparse, "--sparsity", 0.8, "--target", "xnnpack", *ANY_LOSS)
    assert (
        len(pare_json("inspect", sparse, "--target", "xnnpack", "--strict")["sparse_layers"]) == 2
    )
    assert_close(run_pare(sparse, image, tmp_path), run_stock(sparse, image))


def test_a_model_that_cannot_qualify_is_refused_with_the_rule(dense, tmp_path):
    output = tmp_path / "out.tflite"
    message = refused("prune", dense, "-o", output, "--sparsity", 0.8, "--target", "xnnpack")
    assert "three channels" in message
