"""What a file holds and a command does not understand is kept, or the command refuses."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from flatbuffers import flexbuffers
from harness import pare, pare_json, refused, run_pare, run_stock
from several_graphs import Program, calls_in_stock, relative_error
from small_models import Stored, metadata_of, options

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(64, 64)) / 8
X = RANDOM.normal(size=(1, 64)).astype("f4")
ANY_LOSS = ["--max-drop", 100]
COMMANDS = {
    "float16": ["quantize", "--type", "float16"],
    "dynamic": ["quantize", "--type", "dynamic"],
    "prune": ["prune", "--sparsity", 0.1, "--layers", "*"],
    "convert": ["convert"],
}


def saved(source, command, *flags):
    name, *words = COMMANDS[command]
    pare(name, source, "-o", source.with_name("saved.tflite"), *words, *flags)
    return source.with_name("saved.tflite")


def one_layer():
    g = Program()
    g.sign("call", y=g.dense(g.input([1, 64]), WEIGHTS))
    return g


def running_sum(path):
    """`add` adds a layer's output to a variable that starts at 1, and `reset` sets it to 5."""
    g = Program()
    g.node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=2))
    handle = g.variable("total")
    before = g.op("READ_VARIABLE", [handle], [1, 64])
    total = g.op("ADD", [before, g.dense(g.input([1, 64]), WEIGHTS)], [1, 64], options("Add"))
    g.node("ASSIGN_VARIABLE", [handle, total], [])
    g.sign("add", y=g.dense(g.op("READ_VARIABLE", [handle], [1, 64]), WEIGHTS.T.copy()))
    g.begin()
    g.node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=2))
    g.node("ASSIGN_VARIABLE", [g.variable("total"), np.full((1, 64), 5.0)], [])
    g.sign("reset", y=g.op("NEG", [g.input([1, 64])], [1, 64]))
    g.begin()
    g.node("ASSIGN_VARIABLE", [g.variable("total"), np.ones((1, 64))], [])
    g.add_metadata("model_control_dependencies", bytes([1, 3, 1, 10, 12, 0, 0]))
    return g.write(path)


def test_a_target_lists_the_nodes_of_variables(tmp_path):
    report = pare_json("inspect", running_sum(tmp_path / "m.tflite"), "--target", "hexagon")
    assert {"READ_VARIABLE", "ASSIGN_VARIABLE"} <= {node["op"] for node in report["on_cpu"]}


@pytest.mark.parametrize("command", COMMANDS)
def test_variables_keep_their_writes(command, tmp_path):
    source = running_sum(tmp_path / "source.tflite")
    calls = [(key, {"x": X}) for key in ("add", "add", "reset", "add")]
    result = saved(source, command)
    got, want = ([out["y"] for out in calls_in_stock(model, calls)] for model in (result, source))
    assert relative_error(want[0], want[1]) > 0.2
    assert max(map(relative_error, got, want)) < 0.05
    assert "model_control_dependencies" in metadata_of(result)


def test_the_parts_of_a_stateful_model_are_still_checked(tmp_path):
    source = running_sum(tmp_path / "source.tflite")
    out = tmp_path / "out.tflite"
    done = pare("prune", source, "-o", out, "--sparsity", 0.95, "--layers", "*", code=1)
    assert "seeded inputs" in done.stderr and not out.exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_untouched_ops_keep_their_versions_and_metadata_stays(command, tmp_path):
    g = one_layer()
    g.graph.outputs.append(g.op("MUL", [0, 0], [1, 64], options("Mul")))
    g.model.operatorCodes[-1].version = 4
    g.add_metadata("a vendor's", b"\1\2\3")
    g.add_metadata("min_runtime_version", b"1.5.0".ljust(16, b"\0"))
    result = saved(g.write(tmp_path / "source.tflite"), command)
    codes = {code.builtinCode: code.version for code in Stored(result).model.operatorCodes}
    assert codes[fb.BuiltinOperator.MUL] == 4
    metadata = metadata_of(result)
    assert metadata["a vendor's"] == b"\1\2\3"
    has_new_nodes = command in ("float16", "dynamic")
    assert metadata["min_runtime_version"].rstrip(b"\0") == (
        b"2.19.0" if has_new_nodes else b"1.5.0"
    )


def with_custom_op(name, settings):
    g = one_layer()
    g.graph.outputs.append(g.op("CUSTOM", [0], [1, 64]))
    g.model.operatorCodes[-1].customCode = name
    g.graph.operators[-1].customOptions = np.frombuffer(settings, np.uint8)
    return g


def bytecode_options(offset, size):
    builder = flexbuffers.Builder(force_min_bit_width=flexbuffers.BitWidth.W64)
    with builder.Map():
        builder.UInt("bytecode_size", size)
        builder.UInt("bytecode_offset", offset)
        builder.String("name", "partition")
    return builder.Finish()


@pytest.mark.parametrize("command", COMMANDS)
def test_an_npus_bytecode_is_kept_where_its_op_looks(command, tmp_path):
    bytecode, offset = RANDOM.bytes(5000), 1 << 15
    source = with_custom_op("DISPATCH_OP", bytecode_options(offset, len(bytecode))).write(
        tmp_path / "m"
    )
    source.write_bytes(source.read_bytes().ljust(offset, b"\0") + bytecode)
    result = saved(source, command)
    stored = Stored(result)
    node = stored.graph.operators[stored.ops.index("CUSTOM")]
    place = flexbuffers.Loads(bytes(node.customOptions))["bytecode_offset"]
    assert result.read_bytes()[place : place + len(bytecode)] == bytecode and place % 4096 == 0


def test_other_appended_bytes_are_kept_unless_an_op_may_point_to_them(tmp_path):
    source = one_layer().write(tmp_path / "m")
    source.write_bytes(source.read_bytes() + b"a signature")
    assert saved(source, "float16").read_bytes().endswith(b"a signature")
    with_custom_op("Vendor", b"\0").write(source)
    source.write_bytes(source.read_bytes() + b"firmware")
    assert "Vendor" in refused("sparsify", source, "-o", tmp_path / "no.tflite")


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        ("Model", 10),
        ("SubGraph", 6),
        ("Tensor", 11),
        ("Operator", 14),
        ("OperatorCode", 4),
        ("Buffer", 3),
        ("SignatureDef", 5),
        ("FullyConnectedOptions", 6),
    ],
)
def test_a_field_from_a_newer_schema_runs_but_is_not_dropped(table, fields, tmp_path, monkeypatch):
    def start_with_one_more(builder):
        builder.StartObject(fields + 1)
        builder.PrependInt32Slot(fields, 7, 0)

    monkeypatch.setattr(fb, f"{table}Start", start_with_one_more)
    source = one_layer().write(tmp_path / "m")
    assert relative_error(run_pare(source, [X], tmp_path)[0], run_stock(source, [X])[0]) < 1e-5
    for name, *words in COMMANDS.values():
        assert "newer than Pare" in refused(name, source, "-o", tmp_path / "no.tflite", *words)


def test_padding_after_weights_and_an_input_of_unknown_rank(tmp_path):
    g = Program()
    y = g.op("MUL", [g.input([]), np.array([2.0])], [], options("Mul"))
    g.model.buffers[-1].data = np.append(g.model.buffers[-1].data, np.zeros(12, np.uint8))
    source = g.save(tmp_path / "m", y)
    np.testing.assert_array_equal(run_pare(source, [X], tmp_path)[0], 2 * X)


def test_dynamic_range_rounds_only_what_is_summed(tmp_path):
    g = Program()
    anchors = RANDOM.uniform(0, 640, (64, 64))
    y = g.op("ADD", [g.dense(g.input([1, 64]), WEIGHTS), anchors], [64, 64], options("Add"))
    source = g.save(tmp_path / "m", y)
    got, want = (run_stock(model, [X])[0] for model in (saved(source, "dynamic"), source))
    assert 0 < np.abs(got - want).max() < 0.1
