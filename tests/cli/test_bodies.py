"""`prune` and `quantize` reach the weights inside loops and branches."""

import numpy as np
import pytest
from harness import ANY_LOSS, pare, pare_json, refused
from quantized import quantize, stock_error
from several_graphs import Program
from small_models import Stored, options

WIDTH = 48
ROW = [1, WIDTH]


def matrices(count):
    random = np.random.default_rng(0)
    return [random.normal(0, WIDTH**-0.5, (WIDTH, WIDTH)) for _ in range(count)]


def samples(count=300):
    """They vary in few directions, so that a refit can make up for lost weights."""
    random = np.random.default_rng(1)
    return (random.normal(size=(count, 4)) @ random.normal(0, 0.3, (4, WIDTH))).astype("float32")


def program(path, shares=False, threshold=0.0):
    """A layer, a loop of three steps with a branch in it, and another layer.

    The branch is taken if a value is over `threshold`, or without one in all steps but the first.
    """
    first, in_loop, in_branch, last = matrices(4)
    g = Program()
    main = g.graph
    x = g.dense(g.input(ROW), g.shared(first), name="first")
    state = [g.tensor([], "int32"), g.tensor(ROW)]
    loop = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    g.node("WHILE", [np.int32(0), x], state, loop)
    y = g.dense(state[1], last, name="last")

    g.begin()
    step, _ = g.input([], "step", "int32"), g.input(ROW)
    g.graph.outputs = [g.op("LESS", [step, np.int32(3)], [], dtype="bool")]

    g.begin()
    step, x = g.input([], "step", "int32"), g.input(ROW)
    x = g.op("TANH", [g.dense(x, g.shared(first if shares else in_loop), name="in_loop")], ROW)
    if threshold is None:
        takes = g.op("GREATER", [step, np.int32(0)], [], dtype="bool")
    else:
        peak = g.op("REDUCE_MAX", [x, [0, 1]], [], options("Reducer"))
        takes = g.op("GREATER", [peak, np.float32(threshold)], [], dtype="bool")
    branch = options("If", thenSubgraphIndex=3, elseSubgraphIndex=4)
    counted = g.op("ADD", [step, np.int32(1)], [], options("Add"), "int32")
    g.graph.outputs = [counted, g.op("IF", [takes, x], ROW, branch)]

    g.begin()
    g.graph.outputs = [g.dense(g.input(ROW), in_branch, np.full(WIDTH, 0.1), name="in_branch")]
    g.begin()
    g.graph.outputs = [g.op("NEG", [g.input(ROW)], ROW)]
    g.graph = main
    return g.save(path / "model.tflite", y)


def pruned(model, *flags, name="pruned"):
    output = model.with_name(f"{name}.tflite")
    return output, pare_json("prune", model, "-o", output, *ANY_LOSS, *flags)


def stored_matrices(model):
    """The distinct ones, of all subgraphs."""
    pare("densify", model, "-o", model.with_suffix(".dense"))
    stored = Stored(model.with_suffix(".dense"))
    found = {
        tensor.buffer: stored.values(tensor)
        for graph in stored.model.subgraphs
        for tensor in graph.tensors
        if list(tensor.shape) == [WIDTH, WIDTH]
        and stored.model.buffers[tensor.buffer].data is not None
    }
    return list(found.values())


@pytest.mark.parametrize(
    ("flags", "sparsity"),
    [
        (["--sparsity", 0.75], 0.75),
        (["--sparsity", 0.75, "--block", "4x4"], 0.75),
        (["--pattern", "2:4"], 0.5),
    ],
)
def test_prune_by_magnitude(flags, sparsity, tmp_path):
    model, report = pruned(program(tmp_path), *flags)
    assert [layer["name"] for layer in report["layers"]] == ["in_loop", "in_branch"]
    zeros = sorted(np.mean(matrix == 0) for matrix in stored_matrices(model))
    assert zeros == [0, 0, sparsity, sparsity]
    assert stock_error(model, model.with_suffix(".dense"), samples(4)) < 1e-5
    assert pare_json("inspect", model)["sparsity"] == pytest.approx(sparsity / 2)


@pytest.mark.parametrize("allocation", ["uniform", "sensitivity"])
def test_refit_beats_magnitude(allocation, tmp_path):
    original = program(tmp_path)
    np.save(tmp_path / "x.npy", samples()[:-40])
    plain, _ = pruned(original, "--sparsity", 0.6, name="plain")
    data = ["--data", tmp_path / "x.npy", "--allocation", allocation]
    refitted, report = pruned(original, "--sparsity", 0.6, *data)
    assert report["sparsity"] == pytest.approx(0.6, abs=1e-3)
    unseen = samples()[-40:]
    assert stock_error(refitted, original, unseen) < stock_error(plain, original, unseen) / 2


def test_a_branch_that_no_sample_takes_is_pruned_by_magnitude(tmp_path):
    np.save(tmp_path / "x.npy", samples())
    original = program(tmp_path, threshold=2)
    model, _ = pruned(original, "--sparsity", 0.5, "--data", tmp_path / "x.npy")
    weights = matrices(4)[2].astype("float32")
    expected = np.where(np.abs(weights) > np.median(np.abs(weights)), weights, 0)
    assert any(np.array_equal(matrix, expected) for matrix in stored_matrices(model))


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("layer", ["first", "in_loop"])
def test_pruned_weights_stay_shared(layer, with_data, tmp_path):
    np.save(tmp_path / "x.npy", samples())
    data = ["--data", tmp_path / "x.npy"] if with_data else []
    model, _ = pruned(program(tmp_path, shares=True), "--sparsity", 0.75, "--layers", layer, *data)
    assert sorted(np.mean(matrix == 0) for matrix in stored_matrices(model)) == [0, 0, 0.75]


def test_float16_weights_are_pruned_in_their_type(tmp_path):
    halves, _ = quantize(program(tmp_path), "float16")
    stored = stored_matrices(pruned(halves, "--sparsity", 0.75)[0])
    assert {matrix.dtype.name for matrix in stored} == {"float16"}
    assert sorted(np.mean(matrix == 0) for matrix in stored) == [0, 0, 0.75, 0.75]


@pytest.mark.parametrize("shares", [False, True])
def test_fine_tuning_goes_through_a_loop(shares, tmp_path):
    original = program(tmp_path, shares, threshold=None)
    np.save(tmp_path / "x.npy", samples()[:-40])
    flags = ["--sparsity", 0.75, "--layers", "in_", "--allocation", "uniform"]
    plain, _ = pruned(original, *flags, name="plain")
    tuned, _ = pruned(original, *flags, "--data", tmp_path / "x.npy", "--steps", 150)
    zeros = sorted(np.mean(matrix == 0) for matrix in stored_matrices(tuned))
    assert zeros == ([0] if shares else [0, 0]) + [0.75, 0.75]
    unseen = samples()[-40:]
    assert stock_error(tuned, original, unseen) < stock_error(plain, original, unseen) / 2


def test_fine_tuning_names_a_branch_on_the_data(tmp_path):
    np.save(tmp_path / "x.npy", samples())
    flags = ["--sparsity", 0.5, "--data", tmp_path / "x.npy", "--steps", 5]
    message = refused("prune", program(tmp_path), "-o", tmp_path / "out.tflite", *flags)
    assert "IF" in message and "depends on the data" in message


def quantized(original, scheme, *flags):
    if scheme in ("float16", "dynamic"):
        return quantize(original, scheme, *flags)
    return quantize(original, scheme, "--allow-float", *flags, samples=samples())


@pytest.mark.parametrize("shares", [False, True])
@pytest.mark.parametrize("scheme", ["float16", "dynamic", "int8", "uint8"])
def test_quantize_stores_each_matrix_once_and_small(scheme, shares, tmp_path):
    original = program(tmp_path, shares)
    model, report = quantized(original, scheme)
    sizes = [matrix.itemsize for matrix in stored_matrices(model)]
    # The loop's copy cannot be uint8.
    assert sizes == (3 if shares and scheme != "uint8" else 4) * [2 if scheme == "float16" else 1]
    assert stock_error(model, original, samples()[-20:]) < 0.05
    listed = report["exceptions" if "int8" in scheme else "layers"]
    assert {"in_loop", "in_branch"} <= {layer["name"] for layer in listed}


@pytest.mark.parametrize("skipped", ["first", "in_loop"])
def test_shared_weights_that_one_reader_needs_in_float_are_stored_once(skipped, tmp_path):
    model, _ = quantized(program(tmp_path, shares=True), "dynamic", "--skip", skipped)
    assert sorted(matrix.itemsize for matrix in stored_matrices(model)) == [1, 1, 4]


def test_pruned_then_quantized_keeps_the_zeros(tmp_path):
    sparse, _ = pruned(program(tmp_path), "--sparsity", 0.75)
    model, _ = quantized(sparse, "int8")
    assert sorted(np.mean(matrix == 0) for matrix in stored_matrices(model))[2:] == [0.75, 0.75]
    assert stock_error(model, sparse, samples()[-20:]) < 0.05


@pytest.mark.parametrize("is_raw", [False, True])
def test_unlike_units_matter_only_where_a_branch_reads_the_models_input(is_raw, tmp_path):
    first, uneven = matrices(2)
    uneven[:, 0] /= 100
    g = Program()
    main = g.graph
    x = g.input(ROW)
    takes = g.op("LESS", [g.op("SUM", [x, [0, 1]], [], options("Reducer")), 0.0], [], dtype="bool")
    branch = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    y = g.op("IF", [takes, x if is_raw else g.dense(x, first)], ROW, branch)
    g.begin()
    g.graph.outputs = [g.dense(g.input(ROW), uneven, name="uneven")]
    g.begin()
    g.graph.outputs = [g.op("NEG", [g.input(ROW)], ROW)]
    g.graph = main
    _, report = quantize(g.save(tmp_path / "m.tflite", y), "dynamic")
    assert [node["name"] for node in report["exceptions"]] == (["uneven"] if is_raw else [])
