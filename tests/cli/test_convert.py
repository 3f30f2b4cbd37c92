"""Sources in all their forms, the choice of inputs and outputs, and what bad ones get told."""

import io
import shutil
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from harness import (
    FASHION,
    assert_close,
    load_all,
    pare,
    pare_json,
    refused,
    run_pare,
    run_stock,
    stock,
)
from protos import constant, node, placeholder, save
from recorded import CASES, FOLDER, converted, source, values

META = FASHION / "model.ckpt.meta"
IMAGES, SCORES = load_all(FASHION, "in")[0], load_all(FASHION, "out")[0]


def unpacked(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)


def test_a_training_checkpoint_needs_no_flags(tmp_path):
    result = pare_json("convert", META, "-o", tmp_path / "m", "--verify")
    assert [end["name"] for end in result["inputs"] + result["outputs"]] == [
        "images",
        "probabilities",
    ]
    assert result["verification"]["passed"]
    assert_close(run_stock(tmp_path / "m", [IMAGES[:1]]), [SCORES[:1]])
    ops = pare_json("inspect", tmp_path / "m")["ops"]
    assert not {"ADD", "MUL", "RELU6", "IF"} & set(ops)
    versions = {code.version for code in unpacked(tmp_path / "m").operatorCodes}
    assert versions == {1}


def test_a_dynamic_batch_can_be_resized(tmp_path):
    pare("convert", META, "-o", tmp_path / "m", "--input", "images:0=-1,28,28,1")
    assert_close(run_stock(tmp_path / "m", [IMAGES]), [SCORES])
    assert_close(run_pare(tmp_path / "m", [IMAGES[:5]], tmp_path, "--strict"), [SCORES[:5]])


def test_any_tensor_can_be_an_end_and_order_and_names_are_kept(tmp_path):
    ends = ["probabilities:0", "block5/pointwise/Relu6", "probabilities", "stem/Relu6"]
    flags = [word for end in ends for word in ("--output", end)]
    pare("convert", META, "-o", tmp_path / "m", "--input", "stem/Relu6=1,14,14,32", *flags)
    features = np.ones((1, 14, 14, 32), np.float32)
    by_name = stock(tmp_path / "m").get_signature_runner()(**{"stem/Relu6": features})
    assert_close([by_name[end] for end in ends], run_stock(tmp_path / "m", [features]))
    assert_close([by_name[ends[0]], by_name[ends[3]]], [by_name[ends[2]], features])


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("source_")])
def test_freezing_first_gives_the_same_results(name, tmp_path):
    frozen = pare_json("freeze", *source(name), "-o", tmp_path / "frozen.pb")
    survey = pare_json("inspect", tmp_path / "frozen.pb")
    assert not {"VariableV2", "VarHandleOp", "ReadVariableOp", "Assert"} & set(survey["ops"])
    pare("convert", tmp_path / "frozen.pb", "-o", tmp_path / "m", "--output", frozen["outputs"][0])
    inputs, expected = values(name)
    assert_close(run_stock(tmp_path / "m", inputs), expected)


def test_freezing_removes_branches_on_a_bound_flag(tmp_path):
    pare("freeze", META, "-o", tmp_path / "frozen.pb", "--set", "is_training=false")
    assert not {"Switch", "Merge", "AssignSub"} & set(
        pare_json("inspect", tmp_path / "frozen.pb")["ops"]
    )


@pytest.mark.parametrize("given", ["model.ckpt-7", "model.ckpt-7.index", "checkpoint", "."])
def test_windows_text_and_a_moved_checkpoint(given, tmp_path):
    shutil.copytree(FOLDER / "source_text", tmp_path / "moved")
    (tmp_path / "moved/checkpoint").write_text(
        'model_checkpoint_path: "C:\\\\runs\\\\model.ckpt-7"'
    )
    text = (tmp_path / "moved/graph.pbtxt").read_text()
    (tmp_path / "graph").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    flags = ["--checkpoint", tmp_path / "moved" / given, "--set", "keep_prob=1"]
    pare("convert", tmp_path / "graph", "-o", tmp_path / "m", *flags)
    inputs, expected = values("source_text")
    assert_close(run_stock(tmp_path / "m", inputs), expected)


def test_signatures_and_tags(tmp_path):
    saved, target = FOLDER / "source_keras_cnn/saved", tmp_path / "m"
    assert "double, serving_default" in refused("convert", saved, "-o", target, "--signature", "x")
    assert "one of: serve" in refused("convert", saved, "-o", target, "--tags", "train")
    pare("convert", saved, "-o", target, "--signature", "double", "--tags", "serve", "--verify")
    assert stock(target).get_signature_runner("double")(x=np.float32([1, 2]))["twice"].tolist() == [
        2,
        4,
    ]


def test_moving_averages_are_noticed(tmp_path):
    assert "--moving-averages" in pare("convert", *source("source_v2"), "-o", tmp_path / "m").stderr
    assert "no moving averages" in refused(
        "convert", META, "-o", tmp_path / "n", "--moving-averages"
    )


def test_checkpoint_faults_are_named(tmp_path):
    target = tmp_path / "m"
    message = refused("convert", META, "-o", target, "--checkpoint", FOLDER / "source_v2")
    assert "lacks the variable(s) stem/weights" in message
    graph = (FOLDER / "source_text/graph.pbtxt").read_text()
    flags = ["-o", target, "--set", "keep_prob=1"]
    assert "--checkpoint" in refused("convert", save(tmp_path, graph), *flags)
    reshaped = save(tmp_path, graph.replace("size: 70", "size: 71"))
    message = refused("convert", reshaped, *flags, "--checkpoint", FOLDER / "source_text")
    assert "'second' is float32[71,3] in the graph but float32[70,3]" in message

    shutil.copytree(FASHION, tmp_path / "copy")
    data = tmp_path / "copy/model.ckpt.data-00000-of-00001"
    data.write_bytes(data.read_bytes()[:100_000] + b"?" + data.read_bytes()[100_001:])
    assert "checksum" in refused("convert", tmp_path / "copy", "-o", target)
    data.unlink()
    assert data.name in refused("convert", tmp_path / "copy", "-o", target)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "Check the path"),
        (b"", "empty"),
        (META.read_bytes()[:5000], "truncated"),
        ((FOLDER / "tflite_int8/model.tflite").read_bytes()[:3000], "truncated"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5 data is damaged"),
        (b"PK\x03\x04" + bytes(99), "zip"),
        (b"\x08\x07\x12\x07pytorch", "ONNX"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ((FASHION / "model.ckpt.index").read_bytes(), "--checkpoint"),
        (b"node { name: 'a' op: 'Const'", "line 1"),
        (b"node { name: 'a' op: 'Relu' inptu: 'b' }", "inptu"),
        (b"hello", "not a GraphDef"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_of_the_wrong_kind(content, words, tmp_path):
    if content is not None:
        (tmp_path / "given").write_bytes(content)
    message = refused("convert", tmp_path / "given", "-o", tmp_path / "m")
    assert words in message and "given" in message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--output", "probabilites"], "Did you mean 'probabilities'"),
        (["--input", "Images=1,28,28,1"], "Did you mean 'images'"),
        (["--input", "images=1,28,x"], "not a size"),
        (["--input", "images=1,28,28,3"], "stem/Conv2D"),
        (["--set", "is_training=maybe"], "must be a number"),
        (["--output", "probabilities:3"], "no output 3"),
    ],
)
def test_bad_flags(flags, words, tmp_path):
    assert words in refused("convert", META, "-o", tmp_path / "m", *flags)


def test_an_earlier_output_survives_a_refusal(tmp_path):
    (tmp_path / "m").write_text("earlier")
    pare("convert", META, "-o", tmp_path / "m", "--output", "nothing", code=2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_training_placeholders_say_which_set_to_add(tmp_path):
    meta = FOLDER / "source_v2/model.ckpt-7.meta"
    assert "--set keep_prob=1" in refused("convert", meta, "-o", tmp_path / "m")
    assert "random" in refused("convert", meta, "-o", tmp_path / "m", "--set", "keep_prob=0.5")
    graph = save(
        tmp_path,
        placeholder("x", 2) + placeholder("is_training", dtype="DT_BOOL"),
        node("s", "Switch", "x", "is_training") + node("noisy", "RandomUniform", "s:1"),
        node("y", "Merge", "s", "noisy"),
    )
    assert "--set is_training=false" in refused("convert", graph, "-o", tmp_path / "m")
    pare("convert", graph, "-o", tmp_path / "m", "--set", "is_training=false")


def test_an_input_keeps_its_name_behind_an_identity(tmp_path):
    graph = save(tmp_path, placeholder("x", 2), node("y", "Identity", "x"))
    pare("convert", graph, "-o", tmp_path / "m")
    ends = pare_json("inspect", tmp_path / "m")
    assert (ends["inputs"][0]["name"], ends["outputs"][0]["name"]) == ("x", "y")


def test_a_cast_to_half_warns(tmp_path):
    graph = save(tmp_path, placeholder("x", 2), node("y", "Cast", "x", DstT="type: DT_HALF"))
    assert "computes in float16" in pare("convert", graph, "-o", tmp_path / "m").stderr


def test_state_in_a_branch_is_refused(tmp_path):
    graph = save(
        tmp_path,
        placeholder("x", 1) + node("p", "Less", "x", "x") + node("time_step", "VariableV2"),
        node("v", "RefSwitch", "time_step", "p") + node("s", "Switch", "x", "p"),
        node("add", "AssignAdd", "v:1", "s:1") + node("t", "Identity", "s:1", "^add"),
        node("m", "Merge", "s", "t") + node("y", "Add", "m", "time_step"),
    )
    assert "changes the variable" in refused("convert", graph, "-o", tmp_path / "m")


def test_state_and_cycles_are_refused(tmp_path):
    graph = save(
        tmp_path,
        placeholder("x", 2) + node("total", "VariableV2") + node("add", "AssignAdd", "total", "x"),
        node("y", "Mul", "total", "x", "^add"),
    )
    assert "changes the variable 'total'" in refused("convert", graph, "-o", tmp_path / "m")
    graph = save(tmp_path, node("a", "Relu", "b"), node("b", "Relu", "a"))
    assert "cycle" in refused("convert", graph, "-o", tmp_path / "m")


def test_unknown_ops_are_all_listed_or_passed_through(tmp_path):
    graph = save(
        tmp_path,
        placeholder("x", 2) + constant("k", 1, 2),
        node("first", "Warp", "x", "k", gain="f: 2.5", mode='s: "fast"'),
        node("second", "Twist", "first") + node("third", "Warp", "second"),
    )
    message = refused("convert", graph, "-o", tmp_path / "m")
    assert "Twist: second" in message and "Warp: first, third" in message
    survey = pare_json("inspect", graph)
    assert (survey["converts"], list(survey["unsupported_ops"])) == (False, ["Twist", "Warp"])

    pare("convert", graph, "-o", tmp_path / "m", "--allow-custom-ops")
    model = unpacked(tmp_path / "m")
    first = model.subgraphs[0].operators[0]
    assert model.operatorCodes[first.opcodeIndex].customCode == b"Warp"
    assert flexbuffers.Loads(bytes(first.customOptions)) == {"gain": 2.5, "mode": "fast"}
    assert "does not have this op" in refused("bench", tmp_path / "m")


def test_a_long_chain_does_not_overflow_the_stack(tmp_path):
    chain = [node(str(i + 1), ("Neg", "Identity")[i % 2], str(i)) for i in range(100_000)]
    graph = save(tmp_path, placeholder("0", 2), *chain)
    assert pare_json("convert", graph, "-o", tmp_path / "m")["nodes"] == 50_000
    assert run_pare(tmp_path / "m", [np.float32([1, -2])], tmp_path)[0].tolist() == [1, -2]


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def test_saving_another_tools_file_keeps_what_pare_does_not_understand(tmp_path):
    model = unpacked(FOLDER / "tflite_int8/model.tflite")
    composite, future = model.subgraphs[0].operators[:2]
    for operator, code in ((composite, schema.BuiltinOperator.STABLEHLO_COMPOSITE), (future, 999)):
        operator.opcodeIndex = len(model.operatorCodes)
        model.operatorCodes.append(schema.OperatorCodeT(127, None, 7, code))
    composite.builtinOptionsType, composite.builtinOptions = 0, None
    composite.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    composite.builtinOptions2 = schema.StableHLOCompositeOptionsT("my.op", 0, [1, 2, 3], 0, 4)
    archive = io.BytesIO(packed(model))
    with zipfile.ZipFile(archive, "a") as files:
        files.writestr("labels.txt", "cat\ndog\n")
    (tmp_path / "theirs").write_bytes(archive.getvalue())

    pare("convert", tmp_path / "theirs", "-o", tmp_path / "ours")
    saved = unpacked(tmp_path / "ours")
    operators = saved.subgraphs[0].operators
    codes = [saved.operatorCodes[operator.opcodeIndex] for operator in operators[:2]]
    assert [(code.builtinCode, code.version) for code in codes] == [(206, 7), (999, 7)]
    options = operators[0].builtinOptions2
    assert (options.name, list(options.compositeAttributes), options.version) == (
        b"my.op",
        [1, 2, 3],
        4,
    )
    assert vars(operators[1].builtinOptions) == vars(future.builtinOptions)
    assert zipfile.ZipFile(tmp_path / "ours").read("labels.txt") == b"cat\ndog\n"

    def metadata(m):
        return {entry.name: bytes(m.buffers[entry.buffer].data) for entry in m.metadata}

    assert metadata(saved) == metadata(model) != {}
    assert vars(saved.signatureDefs[0].outputs[0]) == vars(model.signatureDefs[0].outputs[0])


def test_the_same_source_gives_the_same_bytes(tmp_path):
    first = converted("source_keras_rnn", tmp_path).read_bytes()
    assert converted("source_keras_rnn", tmp_path).read_bytes() == first
