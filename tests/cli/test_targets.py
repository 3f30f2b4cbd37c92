"""`--target gpu`, `nnapi` and `micro`, held to stock LiteRT and to TFLite Micro."""

import re

import numpy as np
import pytest
import recorded
from harness import ANY_LOSS, assert_close, pare, pare_json, refused, run_stock
from several_graphs import Program, calls_in_stock, relative_error
from small_models import Stored
from target_cases import CASES, IMAGE, Case, best, build, conv, dense, ints, unary
from tflite_micro import runtime

TARGETS = ["gpu", "nnapi", "micro"]
ROOMY_ARENA = 1 << 22


def inspected(model, target):
    return pare_json("inspect", model, "--target", target)


def verdict(report):
    """As a letter of target_cases.CASES."""
    warnings = " ".join(entry["warning"] for entry in report["warnings"])
    if report["refused"] or not report["qualifies"]:
        return "r" if report["refused"] else "w"
    return "n" if "for negative values" in warnings else "t"


def run_micro(model, inputs, count=1, arena=ROOMY_ARENA):
    interpreter = runtime.Interpreter.from_file(str(model), arena_size=arena)
    for i, values in enumerate(inputs):
        interpreter.set_input(np.array(values, order="C"), i)
    interpreter.invoke()
    return [np.array(interpreter.get_output(i)) for i in range(count)]


def agree(got, expected):
    """Quantized values may be a step off."""
    if expected[0].dtype.itemsize > 1:
        return all(
            a.shape == b.shape and np.allclose(a, b, rtol=1e-5, atol=1e-5)
            for a, b in zip(got, expected, strict=True)
        )
    return got[0].shape == expected[0].shape and np.abs(got[0].astype(int) - expected[0]).max() <= 1


def verdict_of_micro(model, inputs, expected):
    try:
        return "t" if agree(run_micro(model, inputs, len(expected)), expected) else "w"
    except RuntimeError:
        return "r"


def single(make, folder, dtype="float32"):
    g = Case(dtype)
    return g.finish(folder / "single.tflite", make(g)), g.feeds


@pytest.mark.parametrize("name", CASES)
def test_inspect_agrees_with_the_targets_and_convert_suits_them(name, tmp_path, out):
    model, inputs = build(name, tmp_path)
    expected = run_stock(model, inputs, delegate=False)
    verdicts = [*CASES[name][2], verdict_of_micro(model, inputs, expected)]
    for target, wanted in zip(TARGETS, verdicts, strict=True):
        assert verdict(inspected(model, target)) == wanted, target
        if wanted == "t" or (name, target) == ("uint8_dense", "micro"):
            continue
        assert pare_json("convert", model, "-o", out, "--target", target)["rewrites"]
        assert verdict(inspected(out, target)) == "t", target
        for delegate in (True, False):
            assert agree(run_stock(out, inputs, delegate), expected), target
        assert target != "micro" or verdict_of_micro(out, inputs, expected) == "t"


def test_inspect_lists_refusals_apart_from_the_partitions_that_are_dropped(tmp_path):
    def network(g):
        x = g.do("L2_NORMALIZATION", conv(g, g.x(*IMAGE), (4, 1, 1, 5)), table="L2Norm")
        return g.do("TANH", conv(g, x, (4, 3, 3, 4)))

    model, _ = single(network, tmp_path)
    report = inspected(model, "gpu")
    assert [(entry["node"], entry["op"]) for entry in report["refused"]] == [
        (1, "L2_NORMALIZATION")
    ]
    assert [entry["node"] for entry in report["on_cpu"]] == [0, 1]
    assert [partition["nodes"] for partition in report["partitions"]] == [[2, 3]]
    text = pare("inspect", model, "--target", "gpu", "--strict", code=1).stdout
    assert "the GPU has no L2_NORMALIZATION" in text
    pare("inspect", model, "--target", "micro", "--strict")


@pytest.mark.parametrize(
    ("name", "first", "before"),
    [
        ("last_step", "nnapi-28", "nnapi-27"),
        ("int8_convolution", "nnapi-29", "nnapi-28"),
        ("dense_on_steps", "nnapi", "nnapi-29"),
        ("self_product", "nnapi-fl6", "nnapi"),
        ("reflected", "nnapi-fl7", "nnapi-fl6"),
    ],
)
def test_each_nnapi_level_adds_ops(name, first, before, tmp_path):
    model, _ = build(name, tmp_path)
    assert inspected(model, first)["refused"] == []
    level = re.sub(r"\D", "", first) or "30"
    assert inspected(model, before)["refused"][0]["reason"].endswith(f"level {level}")


@pytest.mark.parametrize(
    ("target", "make"),
    [
        ("nnapi-27", lambda g: g.do("TILE", g.x(2, 3), ints([7, 2]))),
        ("nnapi-28", lambda g: conv(g, g.x(1, 4, 4, 6), (4, 3, 3, 3))),
        ("nnapi-28", lambda g: conv(g, g.x(1, 6, 6, 2), (4, 3, 3, 2), dilationHFactor=2)),
        ("nnapi-29", unary("ELU")),
    ],
)
def test_older_nnapi_levels_get_forms_of_their_own(target, make, tmp_path, out):
    model, inputs = single(make, tmp_path)
    assert pare_json("convert", model, "-o", out, "--target", target)["rewrites"]
    assert_close(run_stock(out, inputs), run_stock(model, inputs), 1e-5)


@pytest.mark.parametrize("name", ["digits", "long_rnn_v2", "tflite_int8", "matrices", "dropout"])
def test_the_arena_is_enough_and_little_more(name, out):
    pare("convert", *recorded.source(name), "-o", out, "--target", "micro")
    size = inspected(out, "micro")["arena_bytes"]
    runtime.Interpreter.from_file(str(out), arena_size=size)
    with pytest.raises(RuntimeError):
        runtime.Interpreter.from_file(str(out), arena_size=int(size / 1.15))


@pytest.mark.parametrize("name", ["long_rnn_v2", "tflite_sparse", "tflite_float16"])
def test_micro_gives_tensorflows_numbers(name, out):
    inputs, expected = recorded.values(name)
    pare("convert", *recorded.source(name), "-o", out, "--target", "micro")
    assert_close(run_micro(out, inputs, len(expected)), expected)


def test_micro_is_told_of_what_a_loop_holds(out):
    message = refused("convert", *recorded.source("nested_v2"), "-o", out, "--target", "micro")
    assert re.search(r"WHILE '.*': it runs FLOOR_MOD", message)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "command", [["convert"], ["prune", "--sparsity", 0.5], ["quantize", "--allow-float"]]
)
def test_nothing_is_written_where_no_rewrite_helps(command, target, tmp_path, out):
    model, _ = single(lambda g: g.do("MATRIX_DIAG", dense(g, g.x(1, 8), 8)), tmp_path)
    message = refused(*command, model, "-o", out, "--target", target)
    assert re.search(r"single.tflite: .*no rewrite helps:\n  MATRIX_DIAG 't\d+'", message)


@pytest.mark.parametrize("target", TARGETS)
def test_int64_classes_become_int32_with_a_warning(target, tmp_path, out):
    model, inputs = single(lambda g: best(g, "ARG_MAX", "int64"), tmp_path)
    assert "is int32" in pare("convert", model, "-o", out, "--target", target).stderr
    assert_close(run_stock(out, inputs), [run_stock(model, inputs)[0].astype("int32")])


def test_a_batch_is_fixed_but_other_open_sizes_are_asked_for(out):
    source = [recorded.source("dynamic_rnn_v2")[0], "--output", "out/state"]
    command = ["convert", *source, "-o", out, "--target", "micro", "--input"]
    assert "--input NAME=SHAPE" in refused(*command, "x0=-1,-1,3")
    assert "fixed at [1,200,3]" in pare(*command, "x0=-1,200,3").stderr


def test_every_signature_is_rewritten(tmp_path, out):
    g = Program()
    for key, op in (("first", "LOG_SOFTMAX"), ("second", "RELU_0_TO_1")):
        if key == "second":
            g.begin()
        g.sign(key, y=g.op(op, [g.input([1, 4])], [1, 4]))
    model = g.write(tmp_path / "two.tflite")
    assert len(inspected(model, "gpu")["refused"]) == 2
    pare("convert", model, "-o", out, "--target", "gpu")
    assert inspected(out, "gpu")["qualifies"]
    calls = [(key, {"x": np.float32([[-1, 0.5, 2, 0]])}) for key in ("first", "second")]
    for got, expected in zip(calls_in_stock(out, calls), calls_in_stock(model, calls), strict=True):
        assert_close([got["y"]], [expected["y"]])


def classifier(g):
    x = conv(g, conv(g, g.x(*IMAGE), (16, 3, 3, 5)), (32, 1, 1, 16), strideH=2, strideW=2)
    x = g.do("GELU", conv(g, g.do("RELU6", x), (32, 1, 1, 32)), table="Gelu")
    return dense(g, g.do("SQUEEZE", x, table="Squeeze"), 2 * 3 * 32)


@pytest.fixture
def source(tmp_path):
    """A classifier, and the flags that give samples for it."""
    model, _ = single(classifier, tmp_path)
    samples = np.random.default_rng(1).uniform(-2, 2, (100, *IMAGE[1:])).astype("float32")
    np.save(tmp_path / "samples.npy", samples)
    return model, ["--data", tmp_path / "samples.npy", "--threads", 1]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("structured", [False, True])
def test_a_pruned_model_is_taken_whole(target, structured, source, out):
    model, data = source
    flags = ["--structured", *data] if structured else []
    pare("prune", model, "-o", out, "--target", target, "--sparsity", 0.5, *flags, *ANY_LOSS)
    assert inspected(out, target)["qualifies"]
    stored = Stored(out)
    weights = np.concatenate([stored.values(x[1]).ravel() for x in stored.operands("CONV_2D")[1:]])
    assert weights.size < 1536 if structured else np.mean(weights == 0) == 0.5


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("gpu", []),
        ("gpu", ["--type", "uint8"]),
        ("nnapi", []),
        ("nnapi-29", []),
        ("micro", []),
        ("micro", ["--type", "int16x8", "--allow-float"]),
    ],
)
def test_a_quantized_model_is_taken_whole(target, flags, source, out):
    model, data = source
    ends = ["--input-type", "float", "--output-type", "float"]
    pare("quantize", model, "-o", out, "--target", target, *flags, *data, *ends)
    assert inspected(out, target)["qualifies"]
    run = run_micro if target == "micro" else run_stock
    samples = np.load(data[1])[:10, None]
    got, expected = [run(out, [x]) for x in samples], [run_stock(model, [x]) for x in samples]
    assert relative_error(got, expected) < 0.05
    assert flags or Stored(out).ops.count("DEQUANTIZE") == 1


@pytest.mark.parametrize(("target", "kind"), [("micro", "uint8"), ("gpu", "int16x8")])
def test_a_type_that_the_target_lacks_is_refused(target, kind, source, out):
    model, data = source
    message = refused("quantize", model, "-o", out, "--target", target, "--type", kind, *data)
    assert "Use --type int8" in message


def test_a_node_runs_in_float_only_if_that_is_allowed(tmp_path, source, out):
    model, _ = single(unary("LOG_SOFTMAX"), tmp_path)
    command = ["quantize", model, "-o", out, "--target", "nnapi", *source[1]]
    assert "--allow-float" in refused(*command)
    assert "run in float" in pare(*command, "--allow-float").stderr


def test_compress_tries_only_what_micro_runs(source, out):
    model, data = source
    report = pare_json(
        "compress", model, "-o", out, "--target", "micro", "--max-bytes", 12000, *data
    )
    assert {trial["settings"]["type"] for trial in report["trials"]} <= {
        "float32",
        "int8",
        "int16x8",
    }
    assert out.stat().st_size <= 12000
    runtime.Interpreter.from_file(str(out), arena_size=inspected(out, "micro")["arena_bytes"])
