"""Loops in Pare's runtime: lists that are set in place, and the profile of a body."""

import subprocess

import numpy as np
import pytest
from harness import PARE, assert_close, pare_json, run_pare, run_stock
from several_graphs import Program
from small_models import options

STEPS = 6
LIST = [STEPS, 1, 4]
ITEM = [1, 1, 4]


def filler(path, reads_list=False, gap=1):
    """A loop that sets item after item of a list, as TensorFlow's converter writes it.

    With a `gap` of 2 an item takes the place of two.
    """
    g = Program()
    main = g.graph
    items, x = g.input(LIST, "items"), g.input(ITEM, "x")
    state = [g.tensor([1], "int32"), g.tensor(LIST), g.tensor(ITEM)]
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    g.node("WHILE", [np.int32([0]), items, x], state, loop)
    y = g.op("ADD", [state[1], items], LIST, options("Add")) if gap == 1 else state[1]

    g.begin()
    step, _, _ = g.input([1], "step", "int32"), g.input(LIST), g.input(ITEM)
    g.graph.outputs = [g.op("LESS", [step, np.int32([3])], [1], dtype="bool")]

    g.begin()
    step, items, x = g.input([1], "step", "int32"), g.input(LIST), g.input(ITEM)

    def join(parts, shape, dtype="float32"):
        return g.op("CONCATENATION", parts, shape, options("Concatenation", axis=0), dtype)

    def plus(count):
        return g.op("ADD", [step, np.int32([count])], [1], options("Add"), "int32")

    size = join([step, np.int32([-1, -1])], [3], "int32")
    before = g.op("SLICE", [items, [0, 0, 0], size], ITEM)
    begin = join([plus(gap), np.int32([0, 0])], [3], "int32")
    after = g.op("SLICE", [items, begin, [-1, -1, -1]], ITEM)
    for part in before, after:
        g.graph.tensors[part].shapeSignature = [-1, *ITEM[1:]]
    x = g.op("TANH", [x], ITEM, name="in_loop")
    changed = join([before, x, after], LIST)
    if reads_list:
        old = g.op("SUM", [items, [0]], ITEM, options("Reducer", keepDims=True))
        x = g.op("ADD", [x, old], ITEM, options("Add"))
    g.graph.outputs = [plus(1), changed, x]
    g.graph = main
    return g.save(path / "model.tflite", y)


def inputs():
    random = np.random.default_rng(0)
    return [random.normal(size=shape).astype("float32") for shape in (LIST, ITEM)]


@pytest.mark.parametrize("backend", ["auto", "reference"])
@pytest.mark.parametrize("reads_list", [False, True])
def test_a_list_is_set_in_place_unless_it_is_read(reads_list, backend, tmp_path):
    model = filler(tmp_path, reads_list)
    got = run_pare(model, inputs(), tmp_path, "--backend", backend)
    assert_close(got, run_stock(model, inputs()))
    layers = pare_json("bench", model, "--profile", "--runs", 2, "--backend", backend)["layers"]
    joins = [layer for layer in layers if layer["op"] == "CONCATENATION"]
    assert any(layer["kernel"] == "in place" for layer in joins) != reads_list


def test_a_loop_whose_shapes_stay_runs_without_allocating(tmp_path):
    g = Program()
    main = g.graph
    state = [g.tensor([1], "int32"), g.tensor(ITEM)]
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    g.node("WHILE", [np.int32([0]), g.input(ITEM)], state, loop)
    g.begin()
    step, _ = g.input([1], "step", "int32"), g.input(ITEM)
    g.graph.outputs = [g.op("LESS", [step, np.int32([3])], [1], dtype="bool")]
    g.begin()
    step, x = g.input([1], "step", "int32"), g.input(ITEM)
    following = g.op("ADD", [step, np.int32([1])], [1], options("Add"), "int32")
    g.graph.outputs = [following, g.op("TANH", [x], ITEM)]
    g.graph = main
    model = g.save(tmp_path / "model.tflite", state[1])
    subprocess.run([PARE.parent / "tests/runtime/embedded_runtime", model], check=True)


def test_slices_that_leave_more_than_the_item_out_shorten_the_list(tmp_path):
    model = filler(tmp_path, gap=2)
    items, x = inputs()
    for step in range(3):
        x = np.tanh(x)
        items = np.concatenate([items[:step], x, items[step + 2 :]])
    assert_close(run_pare(model, inputs(), tmp_path), [items])


@pytest.mark.parametrize("start", [0, 1, 5, 8, 9])
def test_a_state_that_keeps_its_shape_for_a_while(start, tmp_path):
    """The vector is doubled in each step, and loses an item in every third."""
    g = Program()
    main = g.graph

    def state():
        return [g.input([1], "step", "int32"), g.input([4])]

    ends = [g.tensor([1], "int32"), g.tensor([4])]
    g.node("WHILE", state(), ends, options("While", condSubgraphIndex=1, bodySubgraphIndex=2))
    g.begin()
    g.graph.outputs = [g.op("LESS", [state()[0], np.int32([9])], [1], dtype="bool")]
    g.begin()
    step, x = state()
    size = g.op(
        "GATHER", [np.int32([4, 4, 4, 3, 3, 3, 2, 2, 2]), step], [1], options("Gather"), "int32"
    )
    kept = g.op("SLICE", [g.op("ADD", [x, x], [4], options("Add")), [0], size], [4])
    g.graph.outputs = [g.op("ADD", [step, np.int32([1])], [1], options("Add"), "int32"), kept]
    g.graph = main
    model = g.save(tmp_path / "model.tflite", ends[1])
    x = np.float32([1, 2, 3, 4])
    (got,) = run_pare(model, [np.int32([start]), x], tmp_path)
    assert got.tolist() == (x[: 2 if start < 9 else 4] * 2 ** (9 - start)).tolist()


def test_the_profile_lists_the_nodes_of_a_loop_after_it(tmp_path):
    layers = pare_json("bench", filler(tmp_path), "--profile", "--runs", 2)["layers"]
    assert [layer["op"] for layer in layers if layer["subgraph"] == 0] == ["WHILE", "ADD"]
    assert [layer["op"] for layer in layers[:2]] == ["WHILE", "LESS"]
    (inner,) = (layer for layer in layers if layer["name"] == "in_loop")
    assert inner["subgraph"] == 2
    assert inner["backend"] != "reference"
    assert all(layer["ms"] >= 0 for layer in layers)
