"""libpare_delegate.so inside stock LiteRT gives TensorFlow's results, and takes what it should."""

import ctypes
import json
import multiprocessing
import os
import pathlib
import struct
import subprocess

import numpy as np
import pytest
from harness import PARE, SANITIZERS, STOCK, assert_close, pare, run_stock, stock
from mobile_nets import Net
from networks import sentences, transformer
from recorded import CASES, converted, values
from recorded_models import Case, call_signature, call_stock, names
from several_graphs import Program
from small_models import Graph, options

LIBRARY = pathlib.Path(os.environ.get("PARE_DELEGATE", PARE.with_name("libpare_delegate.so")))
RANDOM = np.random.default_rng(0)
pytestmark = pytest.mark.skipif(bool(SANITIZERS), reason="Python has no sanitizer's runtime")


class Delegated:
    def __init__(self, model, threads=None, **settings):
        self.path = model.with_suffix(".json")
        delegate = STOCK.load_delegate(str(LIBRARY), {"report": self.path, **settings})
        self.interpreter = STOCK.Interpreter(
            str(model), experimental_delegates=[delegate], num_threads=threads
        )

    def __call__(self, *inputs):
        return call_stock(self.interpreter, inputs)

    @property
    def report(self):
        return json.loads(self.path.read_text())


def normal(*shape):
    return RANDOM.normal(size=shape).astype("f4")


def skip_if_an_older_stock_fails(check, model):
    """By itself, and in a process of its own, since it may abort."""
    if "PARE_STOCK" in os.environ:
        trial = multiprocessing.get_context("fork").Process(target=lambda: check(stock(model)))
        trial.start()
        trial.join()
        if trial.exitcode != 0:
            pytest.skip("this release of stock cannot run the file by itself")


@pytest.mark.parametrize("name", CASES)
def test_recorded_graphs(name, tmp_path):
    """`reference` takes every node that the delegate can read, so each op's options are checked."""
    (inputs, expected), model = values(name), converted(name, tmp_path)

    def check(interpreter):
        assert_close(call_stock(interpreter, inputs), expected, CASES[name].get("tolerance", 2e-5))

    skip_if_an_older_stock_fails(check, model)
    for backend in ("reference", "auto"):
        check(Delegated(model, backend=backend).interpreter)


@pytest.mark.parametrize("name", names("*.keras3"))
def test_recorded_keras_models_with_their_batches_resized(name, tmp_path):
    case = Case(name)
    model = case.converted(tmp_path)

    def check(interpreter):
        for _, given, expected in case.calls[: 1 if "has_fixed_batch" in case.settings else None]:
            case.check(call_stock(interpreter, given), expected)

    skip_if_an_older_stock_fails(check, model)
    check(Delegated(model).interpreter)


@pytest.mark.parametrize("name", ["tied_signatures", "shared_cache", "state_in_loops_and_branches"])
def test_signatures_and_their_state(name, tmp_path):
    case = Case(f"{name}.saved")
    model = case.converted(tmp_path)

    def check(interpreter):
        for key, inputs, outputs in case.calls:
            case.check(call_signature(interpreter, key, inputs), outputs)

    skip_if_an_older_stock_fails(check, model)
    run = Delegated(model, backend="reference")
    check(run.interpreter)
    assert run.report["delegated_nodes"] > 0


def pruned_network(path, size=(16, 16), padding="SAME"):
    net = Net(size, zeros=0.85)
    x = net.pointwise(net.depthwise(net.pointwise(net.stem(padding), 64), padding=padding), 64)
    if size == (1, 1):  # as TensorFlow writes an image of open size
        for tensor in net.graph.tensors:
            if not tensor.buffer:
                tensor.shape = [1, 1, 1, tensor.shape[3]]
                tensor.shapeSignature = [1, -1, -1, tensor.shape[3]]
    return net.save(path, net.classifier(net.mean(x, keep=False), 10))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_pruned_network_runs_whole_on_the_sparse_kernels(threads, tmp_path):
    dense, sparse = pruned_network(tmp_path / "dense.tflite"), tmp_path / "sparse.tflite"
    pare("sparsify", dense, "-o", sparse)
    run, image = Delegated(sparse, threads), normal(1, 16, 16, 3)
    assert_close(run(image), run_stock(dense, [image]))
    assert run.report["delegated_nodes"] == run.report["total_nodes"] == 8
    assert run.report["backends"]["load"] == 2
    assert run.report["backends"]["simd"] >= 3


def test_an_image_of_open_size_is_claimed_though_its_default_is_too_small(tmp_path):
    model = pruned_network(tmp_path / "m.tflite", (1, 1), "VALID")
    delegate = STOCK.load_delegate(str(LIBRARY), {"report": tmp_path / "report.json"})
    interpreter = STOCK.Interpreter(str(model), experimental_delegates=[delegate])
    for side in (20, 9, 20):
        image = normal(1, side, side, 3)
        assert_close(call_stock(interpreter, [image]), call_stock(stock(model), [image]))
    assert json.loads((tmp_path / "report.json").read_text())["left"] == {}


def test_the_dsp_runs_inside_stock(tmp_path):
    np.save(tmp_path / "samples.npy", normal(8, 16, 16, 3))
    flags = ["--target", "hexagon", "--data", tmp_path / "samples.npy", "--max-drop", 100]
    pare("quantize", pruned_network(tmp_path / "f.tflite"), "-o", tmp_path / "m.tflite", *flags)
    image = RANDOM.integers(0, 256, (1, 16, 16, 3), np.uint8)
    run = Delegated(tmp_path / "m.tflite", backend="hexagon")
    (expected,) = run_stock(tmp_path / "m.tflite", [image], delegate=False)
    assert np.abs(run(image)[0].astype(int) - expected).max() <= 1
    assert run.report["backends"]["hexagon"] >= 6
    assert run.report["left"] == {}


def test_a_lookup_stays_with_stock(tmp_path):
    model, words = transformer(tmp_path / "m.tflite"), sentences(1)[0]
    run = Delegated(model)
    assert_close(run(words), run_stock(model, [words]))
    assert "GATHER" in run.report["left"]
    assert not {"FULLY_CONNECTED", "BATCH_MATMUL"} & set(run.report["left"])


def test_a_lone_cheap_node_is_not_worth_its_copies(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m.tflite", g.op("TANH", [g.input([1, 8])], [1, 8]))
    assert Delegated(model).report["left"] == {"TANH": 1}
    assert Delegated(model, backend="xnnpack").report["backends"] == {"xnnpack": 1}


@pytest.mark.parametrize("rows", [1, 4])
def test_a_dynamic_range_layer_is_taken_only_on_several_rows(rows, tmp_path):
    g = Graph()
    dense = g.save(tmp_path / "m.tflite", g.dense(g.input([rows, 64]), normal(64, 64)))
    pare("quantize", dense, "-o", dense, "--type", "dynamic")
    skip_if_an_older_stock_fails(lambda interpreter: interpreter.allocate_tensors(), dense)
    assert ("FULLY_CONNECTED" in Delegated(dense).report["left"]) == (rows == 1)


def sums(g, x):
    """A node that only stock takes."""
    return g.op("CUMSUM", [x, np.int32(1)], g.graph.tensors[x].shape, options("Cumsum"))


@pytest.mark.parametrize("other_use", ["none", "output", "stock"])
def test_weights_and_shapes_reach_a_later_part(other_use, tmp_path):
    """Stock puts what unpacks weights, and SHAPE, in the first part, whichever part reads them."""
    g = Graph()
    halves = g.constant(np.zeros((8, 8)))
    g.graph.tensors[halves].type = 1
    g.model.buffers[-1].data = normal(8, 8).astype("f2").view("u1").ravel()
    weights = g.op("DEQUANTIZE", [halves], [8, 8])
    inner = g.dense(g.input([1, 8]), normal(8, 8))
    shape = g.op("SHAPE", [inner], [2], options("Shape", outType=2), "int32")
    x = sums(g, g.dense(inner, normal(8, 8)))
    x = g.dense(g.op("RESHAPE", [x, shape], [1, 8]), weights)
    more = {"none": [], "output": [weights, shape]}.get(other_use)
    model = g.save(tmp_path / "m.tflite", x, *([sums(g, weights)] if more is None else more))
    run = Delegated(model)
    assert not {"FULLY_CONNECTED", "RESHAPE"} & set(run.report["left"])
    assert ("DEQUANTIZE" in run.report["left"]) == (other_use != "none")
    for rows in (1, 5, 2):
        x = normal(rows, 8)
        assert_close(run(x), call_stock(stock(model, delegate=False), [x]))


def test_layers_after_a_size_that_depends_on_the_data(tmp_path):
    g = Graph()
    x = g.input([6, 8])
    chosen = g.op("GREATER", [g.input([6], "scores"), 0.0], [6], dtype="bool")
    places = g.op("WHERE", [chosen], [1, 1], dtype="int64")
    rows = g.op("GATHER_ND", [g.dense(x, normal(8, 8)), places], [1, 8])
    model = g.save(tmp_path / "m.tflite", g.dense(rows, normal(4, 8)))
    run = Delegated(model)
    for count in (3, 6, 0, 1, 1):
        inputs = normal(6, 8), np.float32(np.arange(6) < count)
        (got,) = run(*inputs)
        assert len(got) == count
        if count:
            assert_close([got], run_stock(model, inputs, delegate=False))
    assert "FULLY_CONNECTED" not in run.report["left"]


def test_a_loop_whose_state_grows(tmp_path):
    p = Program()
    main = p.graph

    def state():
        return [p.input([1], "count", "int32"), p.input([1, 8])]

    ends = [p.tensor([1], "int32"), p.tensor([1, 8])]
    p.node("WHILE", state(), ends, options("While", condSubgraphIndex=1, bodySubgraphIndex=2))
    main.outputs = ends[1:]
    p.begin()
    p.graph.outputs = [p.op("LESS", [state()[0], [3]], [1], dtype="bool")]
    p.begin()
    count, x = state()
    longer = p.op("CONCATENATION", [x, p.dense(x, normal(8, 8))], [2, 8], options("Concatenation"))
    p.graph.outputs = [p.op("ADD", [count, [1]], [1], options("Add"), "int32"), longer]
    model = p.write(tmp_path / "m.tflite")
    run = Delegated(model)
    for start in (0, 2, 0):
        inputs = np.int32([start]), normal(1, 8)
        assert_close(run(*inputs), run_stock(model, inputs, delegate=False))
    assert "FULLY_CONNECTED" not in run.report["left"]


def test_an_option_that_its_version_does_not_promise_stays_with_stock(tmp_path):
    """An older release has no such field, so what is read there cannot be believed."""
    g = Graph()
    settings = options("Gather", axis=1, batchDims=1)
    y = g.op("GATHER", [g.input([2, 3]), [[0], [2]]], [2, 1], settings)
    run = Delegated(g.save(tmp_path / "m.tflite", y), backend="reference")
    assert run.report["left"] == {"GATHER": 1}


def test_a_shape_that_does_not_fit_is_an_error_and_can_be_mended(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m.tflite", g.dense(g.input([1, 8]), normal(4, 8)))
    run, x = Delegated(model), normal(2, 8)
    with pytest.raises(RuntimeError, match="Pare's delegate: FULLY_CONNECTED"):
        run(normal(1, 7))
    assert_close(run(x), call_stock(stock(model), [x]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "simdd"}, "no backend 'simdd'"),
        ({"thread": 2}, "no option 'thread'"),
        ({"threads": "2x"}, "whole number"),
        ({"threads": 0}, "cannot use 0 threads"),
        ({"report": "/no/such/folder/%s.json"}, "cannot write the report '/no/such/folder/%s"),
    ],
)
def test_bad_options_reach_the_app(settings, message):
    with pytest.raises(ValueError, match=message):
        STOCK.load_delegate(str(LIBRARY), settings)


@pytest.mark.parametrize(("stride", "is_known"), [(112, True), (104, False), (120, False)])
def test_it_declines_tensors_of_another_size(stride, is_known, capfd):
    """A stand-in for stock, with two float tensors. Its plan cannot be read."""
    library = ctypes.CDLL(str(LIBRARY))
    library.tflite_plugin_create_delegate.restype = ctypes.POINTER(ctypes.c_void_p)
    delegate = library.tflite_plugin_create_delegate(None, None, ctypes.c_size_t(0), None)
    shape, memory = (ctypes.c_int * 2)(1, 4), ctypes.create_string_buffer(16)
    fields = 1, ctypes.addressof(memory), ctypes.addressof(shape), 0, 0, 2, 16, 0, 0, 0, -1
    tensor = struct.pack("iPPfiiNPPPi", *fields).ljust(stride, b"\0")
    tensors = ctypes.create_string_buffer(tensor * 2, 512)
    asked = []
    functions = [
        ctypes.CFUNCTYPE(ctypes.c_int)(lambda name=name: asked.append(name) or 1)
        for name in ("plan", "error")
    ]
    plan, error = (ctypes.cast(function, ctypes.c_void_p) for function in functions)
    context = (ctypes.c_void_p * 32)(2, plan, ctypes.addressof(tensors), None, None, error)
    offer = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(delegate[1])
    assert offer(context, delegate) == 0
    library.tflite_plugin_destroy_delegate(delegate)
    assert asked == (["plan", "error"] if is_known else ["error"])
    assert ("in a way that Pare does not know" in capfd.readouterr().err) != is_known


def test_it_exports_its_entry_points_alone():
    def printed(*command):
        return subprocess.run([*command, LIBRARY], capture_output=True, text=True).stdout

    assert printed("nm", "-D", "--defined-only", "--just-symbols").split() == [
        "tflite_plugin_create_delegate",
        "tflite_plugin_destroy_delegate",
    ]
    assert "tflite" not in printed("nm", "-D", "--undefined-only").lower()
