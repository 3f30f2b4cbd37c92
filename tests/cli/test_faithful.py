"""Conversion gives the source's results or refuses: it neither guesses, narrows nor drops."""

import shutil

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from harness import FASHION, assert_close, pare, pare_json, refused, run_pare, run_stock, stock
from protos import constant, dims, filled, integers, node, placeholder, save
from recorded import FOLDER, converted, source, values

SIGNATURES = FOLDER / "source_signatures/saved"
FLOAT, DOUBLE, INT64 = "type: DT_FLOAT", "type: DT_DOUBLE", "type: DT_INT64"


@pytest.fixture
def target(tmp_path):
    return tmp_path / "m"


def convert(target, *nodes, flags=()):
    """Converts a graph that must get no warning."""
    done = pare("convert", save(target.parent, *nodes), "-o", target, "--output", "y", *flags)
    assert "warning" not in done.stderr
    return target


def refusal(target, *nodes, flags=()):
    return refused("convert", save(target.parent, *nodes), "-o", target, "--output", "y", *flags)


def resized(model, x):
    """Stock's result, once it has resized the input whatever the file allows."""
    interpreter = stock(model)
    index = interpreter.get_input_details()[0]["index"]
    interpreter.resize_tensor_input(index, x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(index, x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def custom_options(path):
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    [options] = [
        op.customOptions
        for op in model.subgraphs[0].operators
        if op.customOptions is not None and len(op.customOptions)
    ]
    return flexbuffers.GetRoot(bytes(options)).AsMap


# Marked functions, custom ops and side effects


def test_a_marked_function_with_a_real_body_is_inlined(target):
    pare("convert", SIGNATURES, "-o", target, "--signature", "real_body")
    assert run_stock(target, [np.float32([1, -2])])[0].tolist() == [3, -3]


@pytest.mark.parametrize(("key", "options"), [("zeros_body", {"gain": 2.5}), ("identity_body", {})])
def test_a_marked_function_with_a_dummy_body_is_a_custom_op(key, options, target):
    command = ["convert", SIGNATURES, "-o", target, "--signature", key]
    message = refused(*command)
    assert "'Warp'" in message and "--allow-custom-ops" in message
    pare(*command, "--allow-custom-ops")
    assert "Warp" in pare_json("inspect", target)["ops"]
    assert custom_options(target).Value == options


@pytest.mark.parametrize("key", ["patches", "glimpse"])
@pytest.mark.parametrize("frozen_first", [False, True])
def test_custom_options_are_those_of_tensorflows_converter(key, frozen_first, target):
    given = [SIGNATURES, "--signature", key]
    if frozen_first:
        pare("freeze", *given, "-o", target.with_name("frozen.pb"))
        given = [target.with_name("frozen.pb")]
    pare("convert", *given, "-o", target, "--allow-custom-ops")
    ours, theirs = custom_options(target), custom_options(SIGNATURES.with_name(f"{key}.tflite"))
    assert ours.Value == theirs.Value
    assert [ours[k].IsTypedVector for k in ours.Value] == [
        theirs[k].IsTypedVector for k in ours.Value
    ]


@pytest.mark.parametrize("command", ["convert", "freeze"])
def test_effects_outside_the_graph_are_refused(command, target):
    assert "WriteFile" in refused(command, SIGNATURES, "-o", target, "--signature", "logging")
    assert not pare_json("inspect", SIGNATURES, "--signature", "logging")["converts"]


@pytest.mark.parametrize("key", ["stream", "looping"])
def test_state_is_not_frozen(key, target):
    assert "has no state" in refused("freeze", SIGNATURES, "-o", target, "--signature", key)


def test_an_unknown_op_behind_a_control_edge_is_refused(target):
    nodes = [placeholder("x", 2), node("send", "Transmit", "x"), node("y", "Tanh", "x", "^send")]
    assert "Transmit 'send'" in refusal(target, *nodes)


def test_an_attribute_that_no_rule_reads_is_refused(target):
    x = placeholder("x", 2)
    assert "'flavour'" in refusal(target, x, node("y", "Tanh", "x", flavour='s: "hard"'))
    convert(target, x, node("y", "Tanh", "x", flavour='s: ""', _note='s: "hard"'))


def test_tied_weights_are_stored_once(tmp_path):
    assert converted("tied_weights", tmp_path).stat().st_size < 1.5 * 64 * 32 * 4


# Cutting and freezing


@pytest.mark.parametrize(
    ("op", "tensor", "attributes", "expected"),
    [
        ("StringToHashBucketFast", "cut", {}, "int64"),
        ("LookupTableFindV2", "cut", {"Tin": "type: DT_STRING", "Tout": INT64}, "int64"),
        ("NonMaxSuppressionV3", "cut", {"T": FLOAT}, "int32"),
        ("InTopKV2", "cut", {"T": INT64}, "bool"),
        ("MaxPoolWithArgmax", "cut:1", {"T": FLOAT}, "int64"),
        ("UniqueWithCounts", "cut:2", {"T": FLOAT, "out_idx": INT64}, "int64"),
        ("Mystery", "cut", {"T": FLOAT, "_output_types": "list { type: DT_UINT8 }"}, "uint8"),
    ],
)
def test_an_input_has_the_type_of_the_op_that_it_replaces(op, tensor, attributes, expected, target):
    nodes = [node("cut", op, **attributes), node("y", "Identity", tensor)]
    convert(target, *nodes, flags=["--input", f"{tensor}=3"])
    assert stock(target).get_input_details()[0]["dtype"] == np.dtype(expected)


def test_an_input_at_an_unknown_op_is_typed_by_its_reader_or_refused(target):
    cut, flags = node("cut", "Mystery", T=FLOAT), ["--input", "cut=3"]
    assert "of what type" in refusal(target, cut, node("y", "Identity", "cut"), flags=flags)
    convert(target, cut, node("y", "Cast", "cut", SrcT=INT64, DstT=FLOAT), flags=flags)
    assert run_stock(target, [np.int64([1, 2, 3])])[0].tolist() == [1, 2, 3]


def test_the_graph_without_tags_is_the_default_and_others_can_be_named(target):
    inputs, expected = values("source_hub")
    pare("convert", *source("source_hub"), "-o", target, "--tags", "train")
    assert_close(run_stock(target, inputs), [2 * expected[0]])


def test_freezing_leaves_no_samples_and_no_gradient(target):
    pare("freeze", *source("source_v2"), "-o", target)
    assert b"Dataset" in source("source_v2")[0].read_bytes()
    assert b"Dataset" not in target.read_bytes() and b"Iterator" not in target.read_bytes()
    pare("freeze", *source("source_gradient"), "-o", target)
    assert b"swish" in target.read_bytes() and b"slope" not in target.read_bytes()


def test_a_default_batch_is_an_input_and_no_part_of_the_model(target):
    shape = f"shape {{ {dims(2)} }}"
    x = node("x", "PlaceholderWithDefault", "sample", dtype=FLOAT, shape=shape)
    convert(target, constant("sample", 5, 6), x, node("y", "Neg", "x"))
    assert run_stock(target, [np.float32([1, 2])])[0].tolist() == [-1, -2]


@pytest.mark.parametrize(("sizes", "stay"), [("1,4", True), ("1,5", False), ("-1,-1", False)])
def test_freezing_keeps_inferred_shapes_only_while_they_hold(sizes, stay, target):
    y = node("y", "Tanh", "x", _output_shapes=f"list {{ shape {{ {dims(-1, 4)} }} }}")
    graph = save(target.parent, placeholder("x", -1, 4), y)
    pare("freeze", graph, "-o", target, "--input", f"x={sizes}")
    assert (b"_output_shapes" in target.read_bytes()) == stay


@pytest.mark.parametrize(
    "flags",
    [["--checkpoint", FASHION], ["--moving-averages"], ["--tags", "serve"], ["--set", "unused=1"]],
    ids=lambda flags: flags[0],
)
def test_flags_that_would_have_no_effect(flags, target):
    nodes = [placeholder("x", 2), placeholder("unused"), node("y", "Tanh", "x")]
    assert flags[0] in refusal(target, *nodes, flags=flags)


def test_no_checkpoint_stands_in_for_an_absent_one(target):
    run = shutil.copytree(FOLDER / "source_v2", target.with_name("run"))
    (run / "checkpoint").write_text('model_checkpoint_path: "model.ckpt-9000"')
    assert "model.ckpt-9000" in refused("freeze", run, "-o", target)

    shutil.copy(FOLDER / "source_v1/model.ckpt-7", run / "old-7-00000-of-00001")
    flags = ["-o", target, "--checkpoint", run / "old"]
    assert "no checkpoint" in refused("freeze", *source("source_v1"), *flags)


def test_a_checkpoint_for_a_graph_that_is_partly_frozen(target):
    partly = target.with_name("partly.pb")
    meta, run = source("source_v2")[0], FOLDER / "source_v2"
    legacy = [f"--input_meta_graph={meta}", f"--input_checkpoint={run}", "--output_node_names=y"]
    legacy.append(f"--output_graph={partly}")
    assert "'third'" in refused("freeze_graph", *legacy, "--variable_names_whitelist=third")
    pare("freeze_graph", *legacy, "--variable_names_whitelist=second")
    flags = ["-o", target, "--set", "keep_prob=1", "--checkpoint", run]
    pare("freeze", partly, *flags)
    content = partly.read_bytes()
    at = content.index(b"second") + 500  # within its values
    partly.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    target.unlink()
    assert "'second' is frozen" in refused("freeze", partly, *flags)


# Training is told by structure


@pytest.mark.parametrize("name", ["raindrop", "keepalive", "is_training"])
def test_a_scalar_is_an_input_whatever_its_name(name, target):
    convert(target, placeholder("x", 2), placeholder(name), node("y", "Mul", "x", name))
    assert run_stock(target, [np.float32([1, 2]), np.array(3, "f4")])[0].tolist() == [3, 6]


@pytest.mark.parametrize(
    "masking",
    [
        [node("y", "SelectV2", "kept", "x", "zero")],
        [
            node("mask", "Cast", "kept", SrcT="type: DT_BOOL", DstT=FLOAT),
            node("y", "Mul", "x", "mask"),
        ],
    ],
    ids=["select", "multiply"],
)
def test_a_dropout_rate_is_known_whatever_its_name(masking, target):
    nodes = [placeholder("x", 2), placeholder("p"), integers("size", 2), constant("zero", 0)]
    nodes += [node("noise", "RandomUniform", "size"), node("kept", "GreaterEqual", "noise", "p")]
    assert "--set p=0" in refusal(target, *nodes, *masking)


def test_a_batch_norm_whose_mean_is_far_from_zero(target):
    statistics = {"gain": 1, "offset": 0, "mean": 47.5, "variance": 1e-7}
    nodes = [constant(name, value) for name, value in statistics.items()]
    nodes += [node("y", "FusedBatchNorm", "x", *statistics, is_training="b: false", epsilon="f: 0")]
    x = np.float32([47.4997, 47.5001]).reshape(1, 1, 2, 1)
    convert(target, placeholder("x", *x.shape), *nodes)
    assert_close(run_stock(target, [x]), [(x - 47.5) / 1e-7**0.5], 1e-6)


# Wide types


def in_float64(*steps):
    """A float32 input, and then each (op, constant) in float64."""
    nodes = [placeholder("x", 2), node("t0", "Cast", "x", SrcT=FLOAT, DstT=DOUBLE)]
    for i, (op, number) in enumerate(steps):
        nodes += [filled(f"k{i}", "DT_DOUBLE", f"double_val: {number!r}")]
        nodes += [node(f"t{i + 1}", op, f"t{i}", f"k{i}", T=DOUBLE)]
    return [*nodes, node("y", "Identity", f"t{len(steps)}")]


@pytest.mark.parametrize(
    "steps",
    [
        [("Sub", 1.7e9)],
        [("AddV2", -1.7e9), ("Mul", 0.5), ("Maximum", 0)],
        [("Sub", 47.6), ("Mul", 1e5)],
        [("Greater", 1_700_000_050)],
        [("FloorMod", 86400)],
        [("Mul", 1e100)],
        [("AddV2", 1e-300)],
        [("Minimum", 1 - 1e-12)],
    ],
)
def test_float64_that_float32_cannot_stand_in_for(steps, target):
    assert "needs float64" in refusal(target, *in_float64(*steps))


def test_float64_that_loses_nothing(target):
    convert(target, *in_float64(("Sub", 2e5), ("RealDiv", 5e4), ("Mul", 0.1), ("AddV2", 1e6)))
    x = np.float32([1e5, 9e5])
    assert_close(run_stock(target, [x]), [(x - 2e5) / 5e5 + 1e6], 1e-7)


def test_an_int64_input_does_not_pass_through_float32(target):
    nodes = [placeholder("x", 2, dtype="DT_INT64"), node("t", "Cast", "x", SrcT=INT64, DstT=DOUBLE)]
    nodes += [node("y", "Cast", "t", SrcT=DOUBLE, DstT=INT64)]
    assert "int64 input" in refusal(target, *nodes)


@pytest.mark.parametrize("dtype", ["DT_DOUBLE", "DT_INT32", "DT_FLOAT"])
def test_inputs_that_are_subtracted_before_they_are_narrowed(dtype, target):
    nodes = [node("d", "Sub", "wide_a", "wide_b", T=DOUBLE)]
    nodes += [node("y", "Cast", "d", SrcT=DOUBLE, DstT=FLOAT)]
    for name in "ab":
        nodes += [placeholder(name, 2, dtype=dtype)]
        nodes += [node(f"wide_{name}", "Cast", name, SrcT=f"type: {dtype}", DstT=DOUBLE)]
    if dtype == "DT_FLOAT":
        convert(target, *nodes)
        assert run_stock(target, [np.float32([3, 4])] * 2)[0].tolist() == [0, 0]
    else:
        assert "subtracts its inputs" in refusal(target, *nodes)


def test_float64_values_that_float32_would_merge_are_not_fed(target, tmp_path):
    convert(target, *in_float64(("Mul", 2)))
    np.save(tmp_path / "times.npy", 1.7e9 + np.array([3.0, 20]))
    assert "float32" in refused("run", target, tmp_path / "times.npy", "-o", tmp_path / "out")
    np.save(tmp_path / "sizes.npy", np.array([3.0, 1_700_000_003]))
    pare("run", target, tmp_path / "sizes.npy", "-o", tmp_path / "out")


def test_a_bound_int64_keeps_all_its_digits(target):
    nodes = [placeholder(name, 1, dtype="DT_INT64") for name in "xk"] + [node("y", "Add", "x", "k")]
    convert(target, *nodes, flags=["--set", f"k=[{2**60 + 1}]"])
    assert run_stock(target, [np.int64([2])])[0].tolist() == [2**60 + 3]


# Sizes that are known only when the model runs

COUNT = [integers("i0", 0), integers("i1", 1), node("sizes", "Shape", "x")]
COUNT += [node("n", "StridedSlice", "sizes", "i0", "i1", "i1")]
BY_ROWS = {
    "flattened": (
        [integers("rest", -1), node("t", "Tanh", "x"), node("s", "Concat", "i0", "n", "rest"),
         node("y", "Reshape", "t", "s")],
        lambda x: np.tanh(x).reshape(len(x), -1),
    ),
    "transposed": (
        [integers("order", 0, 2, 1), node("y", "Transpose", "x", "order")],
        lambda x: x.transpose(0, 2, 1),
    ),
    "plus_ones": ([node("ones", "OnesLike", "x"), node("y", "Add", "x", "ones")], lambda x: x + 1),
    "squeezed": ([node("s", "Squeeze", "x"), node("y", "Neg", "s")], lambda x: -x.squeeze()),
}  # fmt: skip
ACROSS_ROWS = {
    "counted": (
        [node("f", "Cast", "n", DstT=FLOAT), node("y", "RealDiv", "x", "f")], lambda x: x / len(x)
    ),
    "summed": (
        [node("y", "Sum", "x", "i0", keep_dims="b: true")], lambda x: x.sum(0, keepdims=True)
    ),
    "first_two": (
        [integers("i2", 2), node("y", "StridedSlice", "x", "i0", "i2", "i1")], lambda x: x[:2]
    ),
    "time_major": (
        [integers("order", 2, 0, 1), node("y", "Transpose", "x", "order")],
        lambda x: x.transpose(2, 0, 1),
    ),
    "ones": ([node("y", "OnesLike", "x")], np.ones_like),
}  # fmt: skip


@pytest.mark.parametrize("name", BY_ROWS | ACROSS_ROWS)
def test_an_unknown_first_size_can_be_resized(name, target):
    nodes, expected = (BY_ROWS | ACROSS_ROWS)[name]
    convert(target, placeholder("x", -1, 1, 4), *COUNT, *nodes)
    assert stock(target).get_input_details()[0]["shape_signature"][0] == (
        1 if name in BY_ROWS else -1
    )
    x = np.linspace(-1, 1, 20, dtype="f4").reshape(5, 1, 4)
    assert_close([resized(target, x), resized(target, x[:1])], [expected(x), expected(x[:1])])
    assert_close(run_pare(target, [x[:1]], target.parent), [expected(x[:1])])


def test_an_op_that_needs_the_first_size_asks_for_it(target):
    nodes = [placeholder("x", -1, 4), integers("axis", 0), node("y", "Cumprod", "x", "axis")]
    assert "--input x=1,4" in refusal(target, *nodes)


def test_a_squeeze_of_run_time_sizes(target):
    found = [placeholder("x", 3), node("at", "Where", "x"), node("s", "Squeeze", "at")]
    assert "lists no axes" in refusal(target, *found, node("y", "Identity", "s"))
    assert "lists no axes" in refusal(target, *found, integers("a", 0), node("y", "Sum", "s", "a"))
    convert(target, *found, integers("all", -1), node("y", "Reshape", "s", "all"))
    assert run_stock(target, [np.float32([0, 1, 0])])[0].tolist() == [1]


def test_an_input_of_unknown_rank(target):
    x = node("x", "Placeholder", dtype=FLOAT)
    assert "--input x=" in refusal(target, x, node("y", "Rank", "x"))
    convert(target, x, constant("k", 1, 2), node("r", "Relu", "x"), node("y", "Add", "r", "k"))
    given = np.float32([[[1, -1]], [[-3, 3]]])
    assert_close([resized(target, given)], [np.maximum(given, 0) + np.float32([1, 2])])


def test_a_flag_that_centres_by_the_batch_alone(target):
    nodes = [placeholder("x", 3, 2), filled("on", "DT_BOOL", "bool_val: true")]
    nodes += [node("t", "PlaceholderWithDefault", "on", dtype="type: DT_BOOL", shape="shape {}")]
    nodes += [integers("axes", 0), node("own", "Mean", "x", "axes"), constant("stored", 1, 2)]
    nodes += [node("mean", "SelectV2", "t", "own", "stored"), node("y", "Sub", "x", "mean")]
    x = np.arange(6, dtype="f4").reshape(3, 2)
    assert_close(run_stock(convert(target, *nodes), [x]), [x - np.float32([1, 2])])


def test_one_hot_of_an_index_beyond_32_bits(target):
    nodes = [placeholder("x", 2, dtype="DT_INT64"), filled("depth", "DT_INT32", "int_val: 3")]
    nodes += [filled(name, "DT_FLOAT", f"float_val: {v}") for name, v in (("on", 1), ("off", 0))]
    model = convert(target, *nodes, node("y", "OneHot", "x", "depth", "on", "off"))
    assert run_stock(model, [np.array([2**32 + 1, 2])])[0].tolist() == [[0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("rows", [2, -1])
@pytest.mark.parametrize("kind", [None, "float16"])
def test_stock_overwrites_no_tensor_that_is_still_needed(rows, kind, target):
    """Through the reshape, its MUL would overwrite the sum, which is read later."""
    model = convert(
        target,
        placeholder("x", rows, 4),
        constant("steps", 1, 2, 3, 4),
        constant("factors", 3, 5),
        integers("pairs", -1, 2),
        integers("fours", -1, 4),
        node("bent", "Tanh", "x", T=FLOAT),
        node("sum", "AddV2", "bent", "steps", T=FLOAT),
        node("paired", "Reshape", "sum", "pairs", T=FLOAT),
        node("scaled", "Mul", "paired", "factors", T=FLOAT),
        node("waved", "Sin", "scaled", T=FLOAT),
        node("back", "Reshape", "waved", "fours", T=FLOAT),
        node("y", "Maximum", "back", "sum", T=FLOAT),
        flags=[f"--input=x={rows},4"],
    )
    if kind:
        pare("quantize", model, "-o", model, "--type", kind)
    x = np.linspace(-2, 2, 8 if rows > 0 else 12, dtype="f4").reshape(-1, 4)
    total = np.tanh(x) + np.float32([1, 2, 3, 4])
    expected = np.maximum(np.sin(total * np.float32([3, 5, 3, 5])), total)
    assert_close(run_stock(model, [x], delegate=False), [expected])
