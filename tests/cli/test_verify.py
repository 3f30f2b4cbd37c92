"""pare verify passes what is right, fails what is not, and says where."""

from xml.etree import ElementTree

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import FASHION, FASHION_DATA, pare, pare_json, refused
from protos import node, placeholder, save
from small_models import Graph, options

META = FASHION / "model.ckpt.meta"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("verify") / "model.tflite"
    pare("convert", META, "-o", path, "--range=0,1")
    return path


def with_one_weight(model, layer, value, target):
    content = bytearray(model.read_bytes())
    root = schema.Model.GetRootAs(content)
    graph = root.Subgraphs(0)
    weights = graph.Tensors(graph.Operators(layer).Inputs(1))
    root.Buffers(weights.Buffer()).DataAsNumpy().view(np.float32)[4] = value
    target.write_bytes(content)
    return target


@pytest.mark.parametrize("flags", [["--against", META], ["--expect", FASHION], []])
def test_a_right_model_passes(model, flags):
    result = pare_json("verify", model, *flags, "--backend", "xnnpack", "--strict")
    assert result["passed"] and result["outputs"][0]["max_error"] < 1e-4
    assert list(result["backends"]) == ["xnnpack"]


def test_one_changed_weight_fails_at_its_layer(model, tmp_path):
    broken = with_one_weight(model, 3, 9, tmp_path / "broken")
    pare("verify", broken, "--expect", FASHION, code=1)
    result = pare_json(
        "verify", broken, "--against", META, "--save-layer", tmp_path / "layer", code=1
    )
    assert result["first_diverging_layer"] == "DEPTHWISE_CONV_2D 'block2/depthwise/Relu6'"
    assert pare_json("inspect", tmp_path / "layer/model.tflite")["ops"] == {"DEPTHWISE_CONV_2D": 1}
    pare("verify", tmp_path / "layer/model.tflite", "--expect", tmp_path / "layer", code=1)


def test_nan_never_passes(tmp_path):
    graph = save(tmp_path, placeholder("x", 9), node("y", "Log", "x"))
    done = pare("convert", graph, "-o", tmp_path / "m", "--verify", code=1)
    assert "NaN never passes" in done.stderr and not (tmp_path / "m").exists()
    pare("convert", graph, "-o", tmp_path / "m", "--verify", "--range=1,2")


def test_gates_and_junit(model, tmp_path):
    data = ["--data", FASHION_DATA / "t10k-images-idx3-ubyte.gz", "--samples", 100]
    data += ["--labels", FASHION_DATA / "t10k-labels-idx1-ubyte.gz"]
    pare("verify", model, *data, "--min-top1", 0.8, "--max-bytes", 1e6)
    gates = ["--min-top1", 0.999, "--max-bytes", 1000, "--min-sparsity", 0.5]
    pare("verify", model, *data, *gates, "--junit", tmp_path / "junit.xml", code=1)
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
    failed = {case.get("name") for case in suite if case.find("failure") is not None}
    assert (failed, suite.get("tests")) == ({"top1", "size", "sparsity"}, "4")


def test_strict_fails_on_a_fallback(tmp_path):
    graph = save(tmp_path, placeholder("x", 9), node("y", "Cos", "x"))
    assert "runs none of its nodes" in refused("verify", graph, "--backend", "xnnpack")
    graph = save(tmp_path, placeholder("x", 9), node("y", "Cos", "x"), node("z", "Abs", "y"))
    pare("verify", graph, "--backend", "xnnpack")
    assert "COS 'y'" in pare("verify", graph, "--backend", "xnnpack", "--strict", code=1).stderr


def test_comparisons_that_make_no_sense_are_refused(model, tmp_path):
    assert "proves nothing" in refused("verify", model, "--backend", "reference")
    assert "in0.npy is missing" in refused("verify", model, "--expect", tmp_path)
    assert "nothing to compare or check" in refused("verify", model)
    assert "something to compare with" in refused("verify", model, "--max-error", 0.1)
    np.save(tmp_path / "labels.npy", np.zeros(len(np.load(FASHION / "in0.npy")), int))
    labelled = ["--data", FASHION / "in0.npy", "--labels", tmp_path / "labels.npy"]
    assert "use the labels" in refused("verify", model, *labelled, "--max-bytes", 1e6)
    assert "labelled" in refused("verify", model, "--min-top1", 0.5)


def test_agreement_cannot_pass_an_output_without_classes(tmp_path):
    for op in ("Neg", "Exp"):
        graph = save(tmp_path, placeholder("x", 4, 1), node("y", op, "x"))
        pare("convert", graph, "-o", tmp_path / op)
    flags = ["--against", tmp_path / "Exp", "--min-agreement", "0.99"]
    assert "largest error" in pare("verify", tmp_path / "Neg", *flags, code=1).stdout
    pare("verify", graph, *flags)


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_seeded_ids_come_from_the_whole_vocabulary(dtype, tmp_path):
    table = np.random.default_rng(0).normal(size=(1000, 4))
    for name, rows in (("a", table), ("b", np.concatenate([table[:900], -table[900:]]))):
        g = Graph()
        ids = g.op("CAST", [g.input([1, 16], dtype=dtype)], [1, 16], dtype="int32")
        g.save(tmp_path / name, g.op("GATHER", [rows, ids], [1, 16, 4], options("Gather")))
    pare("verify", tmp_path / "a", "--against", tmp_path / "b", code=1)
    pare("verify", tmp_path / "a", "--against", tmp_path / "b", "--range=0,899")


@pytest.mark.parametrize("boxes_first", [False, True])
def test_a_gate_on_classes_leaves_the_other_outputs_checked(boxes_first, tmp_path):
    random = np.random.default_rng(0)
    to_classes, to_boxes = random.normal(size=(10, 8)), random.normal(size=(4, 8))
    for name, gain in (("a", 1), ("b", 1.05)):
        g = Graph()
        x = g.input([1, 8])
        scores = g.op("SOFTMAX", [g.dense(x, to_classes)], [1, 10], options("Softmax", beta=gain))
        outputs = [scores, g.dense(x, gain * to_boxes, name="boxes")]
        g.save(tmp_path / name, *(outputs[::-1] if boxes_first else outputs))
    command = ["verify", tmp_path / "a", "--against", tmp_path / "b", "--min-agreement", 0.9]
    [check] = [c for c in pare_json(*command, code=1)["checks"] if not c["passed"]]
    assert check["detail"].startswith("output 'boxes'") and ";" not in check["detail"]
    pare(*command, "--max-drop", "boxes=10")


def test_a_gate_that_few_samples_cannot_support_fails(model):
    data = ["--data", FASHION_DATA / "t10k-images-idx3-ubyte.gz"]
    data += ["--labels", FASHION_DATA / "t10k-labels-idx1-ubyte.gz", "--min-top1", 0.88]
    few = pare_json("verify", model, *data, "--samples", 2, code=1)
    assert few["top1"] == 1 and "too few samples" in few["checks"][0]["detail"]
    pare("verify", model, *data, "--samples", 500)
