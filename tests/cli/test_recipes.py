"""Each node's recipe, and 4 and 16 bits: what is stored, and what stock and Pare compute."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import assert_close, pare_json, refused, run_pare, run_stock
from networks import (
    VOCABULARY,
    WIDTH,
    convolution,
    picture_network,
    pictures,
    sentences,
    transformer,
    weights,
)
from quantized import quantize, stock_error
from small_models import DTYPES, Graph, Stored, options
from stored_models import reference_outputs

FLOAT_ENDS = ("--input-type", "float", "--output-type", "float")


def recipes(model):
    return {
        layer["name"].split("/")[0]: (layer["activations"], layer["bits"], layer["block"] or 0)
        for layer in pare_json("inspect", model)["layers"]
    }


def assert_pare_computes_as_stock(model, samples, folder):
    """The reference backend follows stock's reference kernels, which lack blocks.

    The others round the input of 4-bit weights without blocks to another grid.
    """
    has_blocks = any(block for _, _, block in recipes(model).values())
    rows = [[sample] for sample in samples]
    expected = np.array(
        [
            run_stock(model, row, delegate=False) if has_blocks else reference_outputs(model, row)
            for row in rows
        ]
    )
    for backend, most in (("reference", 0.02 if has_blocks else 0.001), ("auto", 0.06)):
        got = np.array([run_pare(model, row, folder, "--backend", backend) for row in rows])
        assert np.linalg.norm(got - expected) <= most * np.linalg.norm(expected), backend


@pytest.mark.parametrize(
    ("scheme", "flags", "expected", "most_error"),
    [
        ("dynamic", ["--bits", 4], {"wide": (4, 0), "odd": (8, 0), "even": (4, 32)}, 0.08),
        ("dynamic", ["--bits", 4, "--block", 0], {"even": (4, 0), "few": (8, 0)}, 0.08),
        ("dynamic", ["--bits", 4, "--block", 64], {"even": (4, 0)}, 0.08),
        ("int8", ["--bits", 4], {"depthwise": (8, 0), "wide": (4, 0), "even": (4, 0)}, 0.08),
        ("int8", ["--node", "*=bits=4"], {"depthwise": (4, 0), "odd": (8, 0), "few": (8, 0)}, 0.2),
        ("int16x8", [], {"first": (8, 0), "even": (8, 0)}, 0.008),
        ("int16x8", ["--node", "*=bits=4"], {"depthwise": (8, 0), "even": (4, 0)}, 0.2),
    ],
)
def test_narrow_weights_go_only_where_stock_gets_them_right(
    scheme, flags, expected, most_error, tmp_path
):
    original = picture_network(tmp_path / "m.tflite")
    ends = () if scheme == "dynamic" else FLOAT_ENDS
    model, report = quantize(original, scheme, *flags, *ends, samples=pictures(300))
    found = recipes(model)
    assert {name: found[name][1:] for name in expected} == expected
    assert found["even"][0] == scheme.removesuffix("x8")
    assert any("LiteRT 2.1" in warning for warning in report["warnings"]) == (found["even"][2] > 0)
    assert stock_error(model, original, pictures(40, 1)) < most_error
    assert_pare_computes_as_stock(model, pictures(6, 2)[:, None], tmp_path)


def test_blocks_run_on_the_kernels_for_int8(tmp_path):
    g = Graph()
    y = g.dense(
        g.input([5, 128]), weights(np.random.default_rng(0), 48, 128) * np.linspace(0.1, 1, 128)
    )
    model, _ = quantize(g.save(tmp_path / "m.tflite", y), "dynamic", "--bits", 4)
    (layer,) = pare_json("bench", model, "--profile", "--backend", "simd", "--runs", 1)["layers"]
    assert layer["backend"] == "simd"
    x = pictures(5, 0, (128,))
    assert_close(
        run_pare(model, [x], tmp_path, "--backend", "simd"),
        run_stock(model, [x], delegate=False),
        1e-3,
    )


def test_samples_make_4_bits_more_exact(tmp_path):
    original = picture_network(tmp_path / "m.tflite")
    errors = [
        stock_error(
            quantize(original, "dynamic", "--bits", 4, "--max-drop", 100, samples=given)[0],
            original,
            pictures(40, 1),
        )
        for given in (None, pictures(300))
    ]
    assert errors[1] < errors[0] / 2


def test_a_recipe_file_sets_nodes_by_name_and_pattern(tmp_path):
    (tmp_path / "recipe.toml").write_text(
        '[node]\n"*e*" = "float16"\nwide = { activations = "int16" }\n'
        'even = { activations = "dynamic", bits = 4, block = 96 }\n'
    )
    original = picture_network(tmp_path / "m.tflite")
    flags = ("--config", tmp_path / "recipe.toml", *FLOAT_ENDS)
    model, report = quantize(original, "int8", *flags, samples=pictures(300))
    assert recipes(model) == {
        "first": ("int8", 8, 0),
        "depthwise": ("float32", 16, 0),
        "wide": ("int16", 8, 0),
        "odd": ("int8", 8, 0),
        "even": ("dynamic", 4, 96),
        "few": ("float32", 16, 0),
    }
    assert report["recipes"] == pare_json("inspect", model)["layers"]
    assert stock_error(model, original, pictures(40, 1)) < 0.06
    assert_pare_computes_as_stock(model, pictures(6, 2)[:, None], tmp_path)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("even", "a pattern and its settings"),
        ("evne=int8", "Did you mean 'even'"),
        ("even=int7", "cannot be 'int7'"),
        ("even=bits=3", "cannot have 3 bits"),
        ("even=int8,bits=16", "4 or 8 bits"),
        ("even=bits=8,block=32", "blocks need bits=4"),
        ("even=block=20", "multiple of 32"),
        ("even=bits=4,bits=8", "twice"),
        ("even=size=4", "no setting 'size'"),
    ],
)
def test_bad_rules_are_named(rule, words, tmp_path):
    line = [picture_network(tmp_path / "m.tflite"), "-o", tmp_path / "out", "--type", "dynamic"]
    assert words in refused("quantize", *line, "--node", rule)


def test_a_transformer_keeps_its_products_in_8_bits(tmp_path):
    original = transformer(tmp_path / "m.tflite")
    model, report = quantize(original, "int8", "--allow-float", samples=sentences(200)[:, None])
    stored = Stored(model)
    assert {t.type for x, w, _ in stored.operands("FULLY_CONNECTED") for t in (x, w)} == {
        fb.TensorType.INT8
    }
    assert {x.type for x, *_ in stored.operands("RSQRT", "SOFTMAX")} == {fb.TensorType.FLOAT32}
    assert [table.type for _, table in stored.operands("EMBEDDING_LOOKUP")] == [fb.TensorType.INT8]
    assert report["smoothed_tensors"] > 0
    smoothed = stock_error(model, original, sentences(30, 1))
    assert smoothed < 0.025
    plain, _ = quantize(
        original,
        "int8",
        "--allow-float",
        "--plain",
        "--max-drop",
        100,
        samples=sentences(200)[:, None],
    )
    assert stock_error(plain, original, sentences(30, 1)) > 4 * smoothed


@pytest.mark.parametrize(
    ("scheme", "flags", "most_error"),
    [
        ("int8", ["--allow-float", "--output-type", "float"], 0.03),
        ("dynamic", ["--bits", 4], 0.2),
        ("int16x8", ["--allow-float", "--output-type", "float"], 0.03),
    ],
)
def test_a_tied_table_is_stored_once(scheme, flags, most_error, tmp_path):
    original = transformer(tmp_path / "m.tflite", tied=True)
    model, _ = quantize(original, scheme, *flags, samples=sentences(200)[:, None])
    stored = Stored(model)
    tables = {t.buffer for t in stored.tensors if list(t.shape) == [VOCABULARY, WIDTH] and t.buffer}
    assert sum(len(stored.model.buffers[index].data) for index in tables) <= VOCABULARY * WIDTH
    assert stock_error(model, original, sentences(30, 1)) < most_error
    assert_pare_computes_as_stock(model, sentences(6, 2), tmp_path)


def test_int16x8_runs_a_transformer_without_floats(tmp_path):
    original = transformer(tmp_path / "m.tflite")
    model, _ = quantize(original, "int16x8", "--max-drop", 100, samples=sentences(200)[:, None])
    assert fb.TensorType.FLOAT32 not in {tensor.type for tensor in Stored(model).tensors}
    assert stock_error(model, original, sentences(30, 1)) < 0.3


@pytest.mark.parametrize("scheme", ["int8", "dynamic"])
def test_conv_3d_gets_8_bit_weights(scheme, tmp_path):
    g, shape = Graph(), (4, 4, 4, 8)
    kernel = np.moveaxis(weights(np.random.default_rng(0), 32, 3, 3, 3, 8), 0, -1)
    settings = options("Conv3D", padding=0, strideD=1, strideH=1, strideW=1)
    y = g.op("CONV_3D", [g.input([1, *shape]), kernel], [1, 4, 4, 4, 32], settings)
    original = g.save(tmp_path / "m.tflite", y)
    flags = ["--allow-float"] * (scheme == "int8")
    model, _ = quantize(original, scheme, *flags, samples=pictures(60, 0, shape))
    assert model.stat().st_size < 0.35 * original.stat().st_size
    assert stock_error(model, original, pictures(10, 1, shape)) < 0.03


@pytest.mark.parametrize(("bias", "stored_type"), [(0.5, "float16"), (1e5, "float32")])
def test_a_convolution_has_weights_and_bias_of_one_type(bias, stored_type, tmp_path):
    """TensorFlow 2.19's delegate reads both as the weights' type."""
    g, kernel = Graph(), weights(np.random.default_rng(0), 32, 3, 3, 8)
    y = convolution(g, g.input([1, 6, 6, 8]), kernel, bias=np.full(32, bias))
    original = g.save(tmp_path / "m.tflite", y)
    model, _ = quantize(original, "float16")
    np.save(tmp_path / "x.npy", pictures(40, 0, (6, 6, 8)))
    flags = ("--sparsity", 0.1, "--layers", "*", "--data", tmp_path / "x.npy")
    pare_json("prune", model, "-o", tmp_path / "pruned.tflite", *flags)
    for path in (model, tmp_path / "pruned.tflite"):
        assert {DTYPES[t.type].name for t in Stored(path).tensors if t.buffer} == {stored_type}
    assert stock_error(model, original, pictures(5, 1, (6, 6, 8))) < 1e-3


def test_8_bits_widen_by_way_of_floats(tmp_path):
    """TensorFlow 2.19 has no other way."""
    original = picture_network(tmp_path / "m.tflite")
    model, _ = quantize(original, "uint8", "--node", "wide=int16", samples=pictures(100))
    stored = Stored(model)
    steps = {
        tuple(DTYPES[stored.tensors[i].type].name for i in (*node.inputs, *node.outputs))
        for node, op in zip(stored.graph.operators, stored.ops, strict=True)
        if op == "QUANTIZE"
    }
    assert steps == {("float32", "int16"), ("int16", "int8"), ("int8", "uint8")}
    assert stock_error(model, original, pictures(20, 1)) < 0.06


@pytest.mark.parametrize(("levels", "block", "most_error"), [(7, 0, 0.01), (20, 32, 0.02)])
def test_4_bits_keep_the_levels_that_fit_and_refit_the_others(levels, block, most_error, tmp_path):
    random, g = np.random.default_rng(0), Graph()
    matrix = random.integers(-levels, levels + 1, (128, 128)) / levels
    original = g.save(tmp_path / "m.tflite", g.dense(g.input([1, 128]), matrix, name="layer"))
    samples = (random.normal(size=(420, 6)) @ random.normal(size=(6, 128))).astype("float32")
    model, _ = quantize(original, "dynamic", "--bits", 4, samples=samples[:400])
    assert recipes(model) == {"layer": ("dynamic", 4, block)}
    assert stock_error(model, original, samples[400:]) < most_error


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("even=block=64", "do not divide"),
        ("even=float,bits=4", "no 4-bit form"),
        ("odd=bits=4", "even length"),
    ],
)
def test_a_rule_that_cannot_be_met_is_explained(rule, words, tmp_path):
    _, report = quantize(
        picture_network(tmp_path / "m.tflite"), "dynamic", "--node", rule, "--max-drop", 100
    )
    assert [words in entry["reason"] for entry in report["exceptions"]] == [True]


def test_a_table_with_rows_of_unlike_sizes_is_stored_in_8_bits(tmp_path):
    random, g = np.random.default_rng(0), Graph()
    table = random.normal(size=(VOCABULARY, WIDTH)) * random.lognormal(0, 2, (VOCABULARY, 1))
    y = g.op("GATHER", [table, g.input([12], dtype="int32")], [12, WIDTH], options("Gather"))
    original = g.save(tmp_path / "m.tflite", y)
    model, _ = quantize(original, "dynamic")
    assert model.stat().st_size < 0.35 * original.stat().st_size
    assert stock_error(model, original, sentences(10)) < 0.01


def test_a_skipped_op_is_not_rewritten_for_int16(tmp_path):
    g = Graph()
    x = g.dense(g.input([1, 32]), weights(np.random.default_rng(0), 32, 32))
    original = g.save(
        tmp_path / "m.tflite", g.op("GELU", [x], [1, 32], options("Gelu"), name="gelu")
    )
    model, _ = quantize(original, "int16x8", "--skip", "gelu", samples=pictures(50, 0, (32,)))
    assert "GELU" in Stored(model).ops


def test_a_dynamic_layer_gets_its_input_as_rows(tmp_path):
    """TensorFlow 2.19's delegate takes the last axis for a row."""
    g = Graph()
    y = g.dense(g.input([1, 4, 4, 8]), weights(np.random.default_rng(0), 16, 128))
    original = g.save(tmp_path / "m.tflite", y)
    model, _ = quantize(original, "dynamic")
    assert [list(x.shape) for x, *_ in Stored(model).operands("FULLY_CONNECTED")] == [[1, 128]]
    assert stock_error(model, original, pictures(5, 0, (4, 4, 8))) < 0.02
