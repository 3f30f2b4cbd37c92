"""The fused recurrent ops give what LiteRT's reference kernels do.

Ops of one step are repeated on the same state, so that one run shows how that carries over.
"""

import pytest
from ai_edge_litert import schema_py_generated as fb
from small_models import options
from stored_models import StoredGraph, assert_as_in_stock, refusal_to_run

BATCH, STEPS, INPUTS, UNITS = 2, 12, 5, 8
TANH = {"fusedActivationFunction": fb.ActivationFunctionType.TANH}
RELU = {"fusedActivationFunction": fb.ActivationFunctionType.RELU}
WEIGHTS = ["float", "symmetric", "asymmetric"]


def weights(g, kind, *shape):
    if kind == "float":
        return g.stored(g.noise(shape, most=0.5))
    return g.stored(g.noise(shape, "int8"), 0.004)


def sequences(time_major):
    return (STEPS, BATCH, INPUTS) if time_major else (BATCH, STEPS, INPUTS)


def svdf(g, kind, rank=2, memory=3):
    filters = rank * UNITS
    settings = options("SVDF", rank=rank, asymmetricQuantizeInputs=kind == "asymmetric", **RELU)
    if kind != "integer":
        operands = [weights(g, kind, filters, INPUTS), weights(g, kind, filters, memory)]
        operands += [g.noise([UNITS]), g.state([BATCH, filters * memory])]
        frames = [g.fed(g.noise([BATCH, INPUTS])) for _ in range(5)]
        return [g.result("SVDF", [x, *operands], settings) for x in frames]
    operands = [
        weights(g, kind, filters, INPUTS),
        g.stored(g.noise([filters, memory], "int16", 500), 0.002),
        g.stored(g.noise([UNITS], "int32", 10**6), 2e-7),
        g.state([BATCH, filters * memory], "int16", 1e-4),
    ]
    frames = [g.fed(g.noise([BATCH, INPUTS], "int8"), 0.02, 9) for _ in range(5)]
    return [g.result("SVDF", [x, *operands], settings, "int8", 0.02, -20) for x in frames]


@pytest.mark.parametrize("kind", [*WEIGHTS, "integer"])
def test_svdf(kind, tmp_path):
    g = StoredGraph()
    assert_as_in_stock(g, svdf(g, kind), tmp_path)


def basic_cell(g, kind, units=UNITS):
    matrices = [weights(g, kind, units, INPUTS), weights(g, kind, units, units)]
    return [*matrices, g.noise([units]), g.state([BATCH, units])]


@pytest.mark.parametrize("kind", WEIGHTS)
def test_basic_cells(kind, tmp_path):
    g = StoredGraph()
    rounding = {"asymmetricQuantizeInputs": kind == "asymmetric"}
    cell, settings = basic_cell(g, kind), options("RNN", **RELU, **rounding)
    outputs = [g.result("RNN", [g.fed(g.noise([BATCH, INPUTS])), *cell], settings) for _ in "abc"]
    for time_major in (False, True):
        operands = [g.fed(g.noise(sequences(time_major))), *basic_cell(g, kind)]
        settings = options("SequenceRNN", timeMajor=time_major, **TANH, **rounding)
        outputs.append(g.result("UNIDIRECTIONAL_SEQUENCE_RNN", operands, settings))
    assert_as_in_stock(g, outputs, tmp_path)


def float_lstm(g):
    """The weights of one direction, with peepholes and without a projection."""
    matrices = [g.noise([UNITS, width]) for width in 4 * [INPUTS] + 4 * [UNITS]]
    return [*matrices, *(g.noise([UNITS]) for _ in range(7)), -1, -1]


@pytest.mark.parametrize("merges", [False, True])
@pytest.mark.parametrize("time_major", [False, True])
def test_both_directions(merges, time_major, tmp_path):
    g = StoredGraph()
    x = g.fed(g.noise(sequences(time_major)))
    second = -1 if merges else g.fed(g.noise(sequences(time_major)))
    fields = {"mergeOutputs": merges, "timeMajor": time_major, **TANH}
    states = [g.state([BATCH, UNITS]) for _ in range(4)]
    nodes = {
        "RNN": [x, *basic_cell(g, "float"), *basic_cell(g, "float", 3), second, -1, -1],
        "LSTM": [x, *float_lstm(g), *float_lstm(g), *states, second, *[-1] * 8],
    }
    if merges and not time_major:
        del nodes["LSTM"]  # stock then reads beyond its state
    outputs = []
    for name, operands in nodes.items():
        results = [g.tensor([1]) for _ in range(1 if merges else 2)]
        settings = options(f"BidirectionalSequence{name}", **fields)
        outputs += g.node(f"BIDIRECTIONAL_SEQUENCE_{name}", operands, results, settings)
    assert_as_in_stock(g, outputs, tmp_path)


def integer_lstm(g, features, cell_scale=2.0**-11):
    """The operands after the input, and the intermediate tensors."""
    outputs = 6 if "projection" in features else UNITS
    has_gate = ["coupled" not in features, True, True, True]

    def each(make, exists):
        return [make() if wanted else -1 for wanted in exists]

    def vector(dtype, most, scale):
        return lambda: g.stored(g.noise([UNITS], dtype, most), scale)

    operands = each(lambda: g.stored(g.noise([UNITS, INPUTS], "int8"), 0.01), has_gate)
    operands += each(lambda: g.stored(g.noise([UNITS, outputs], "int8"), 0.008), has_gate)
    peeps = [wanted and "peepholes" in features for wanted in has_gate[:3]]
    operands += each(vector("int16", None, 2e-5), peeps)
    operands += each(vector("int32", 10**7 if "norms" in features else 5000, 1e-4), has_gate)
    if "projection" in features:
        operands.append(g.stored(g.noise([outputs, UNITS], "int8"), 0.006))
        operands.append(g.stored(g.noise([outputs], "int32", 3000), 1e-4))
    else:
        operands += [-1, -1]
    operands.append(g.state([BATCH, outputs], "int8", 0.0075, 4))
    operands.append(g.state([BATCH, UNITS], "int16", cell_scale))
    operands += each(vector("int16", None, 5e-5), [w and "norms" in features for w in has_gate])
    gates = [g.scaled(g.tensor([0], "int16"), 3e-4) for _ in range(4)]
    return operands, [*gates, g.scaled(g.tensor([0], "int8"), 0.0075, 4)]


def integer_lstm_node(g, op, shape, cell, settings):
    operands, intermediates = cell
    x = g.fed(g.noise(shape, "int8"), 0.03, -7)
    y = g.result(op, [x, *operands], settings, "int8", 0.0075, 4)
    g.graph.operators[-1].intermediates = intermediates
    return y


@pytest.mark.parametrize(
    ("features", "cell_bits"),
    [
        *(("", bits) for bits in (9, 11, 15, 16)),
        ("coupled", 12),
        ("peepholes clips", 11),
        ("norms", 11),
        ("projection clips", 11),
        ("coupled peepholes norms projection", 10),
    ],
)
def test_integer_lstm(features, cell_bits, tmp_path):
    g = StoredGraph()
    fields = TANH | ({"cellClip": 1.2, "projClip": 0.6} if "clips" in features else {})
    nodes = [("UNIDIRECTIONAL_SEQUENCE_LSTM", sequences(False), {"timeMajor": False})]
    if not ("peepholes" in features and "projection" in features):  # stock then mixes up a batch
        nodes.append(("UNIDIRECTIONAL_SEQUENCE_LSTM", sequences(True), {"timeMajor": True}))
        nodes += 3 * [("LSTM", (BATCH, INPUTS), {})]
    cell = integer_lstm(g, features, 2.0**-cell_bits)
    outputs = []
    for op, shape, own in nodes:
        table = "LSTM" if op == "LSTM" else "UnidirectionalSequenceLSTM"
        outputs.append(integer_lstm_node(g, op, shape, cell, options(table, **fields, **own)))
    assert_as_in_stock(g, outputs, tmp_path)


def with_odd_cell_scale(g):
    cell = integer_lstm(g, "", 3e-4)
    return integer_lstm_node(g, "LSTM", (BATCH, INPUTS), cell, options("LSTM", **TANH))


def without_intermediates(g):
    cell = integer_lstm(g, "")[0], []
    return integer_lstm_node(g, "LSTM", (BATCH, INPUTS), cell, options("LSTM", **TANH))


def with_short_state(g):
    operands = [g.fed(g.noise([BATCH, INPUTS])), g.noise([4, INPUTS]), g.noise([4, 3]), -1]
    return g.result("SVDF", [*operands, g.state([BATCH, 11])], options("SVDF", rank=1))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (with_odd_cell_scale, "power of two"),
        (without_intermediates, "intermediate"),
        (with_short_state, "fit the batch"),
    ],
)
def test_unfit_operands_are_refused(build, cause, tmp_path):
    g = StoredGraph()
    assert cause in refusal_to_run(g, build(g), tmp_path)
