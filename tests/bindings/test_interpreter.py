"""pare.Interpreter does what stock's does, when the same code drives both."""

import concurrent.futures
import ctypes
import gc
import multiprocessing
import threading
import time

import numpy as np
import pare
import pytest
from harness import STOCK, assert_close
from recorded import FOLDER, values
from recorded_models import Case, call_signature, call_stock, names
from several_graphs import Program
from small_models import Graph, options
from stored_models import StoredGraph

SPARSE = str(FOLDER / "tflite_sparse/model.tflite")
BOTH = pytest.mark.parametrize("module", [STOCK, pare], ids=["stock", "pare"])


def test_it_has_the_public_methods_of_stock():
    for name in ("Interpreter", "SignatureRunner"):
        members = vars(getattr(STOCK, name)).items()
        wanted = {key for key, member in members if callable(member) and key[0] != "_"}
        assert wanted and wanted <= set(dir(getattr(pare, name)))


@pytest.mark.parametrize("name", ["tflite_int8", "tflite_hybrid", "tflite_lstm", "tflite_float16"])
def test_details_are_those_of_stock(name):
    ours, theirs = (m.Interpreter(str(FOLDER / name / "model.tflite")) for m in (pare, STOCK))
    for method in ("get_input_details", "get_output_details", "get_signature_list"):
        np.testing.assert_equal(getattr(ours, method)(), getattr(theirs, method)())
    assert ours.num_subgraphs() == theirs.num_subgraphs()
    tensors = ours.get_tensor_details()
    np.testing.assert_equal(tensors, theirs.get_tensor_details()[: len(tensors)])


@pytest.mark.parametrize("name", names("*.keras3")[::3])
def test_recorded_models_with_their_batches_resized(name, tmp_path):
    case = Case(name)
    interpreter = pare.Interpreter(model_content=case.converted(tmp_path).read_bytes())
    for _, given, expected in case.calls[: 1 if "has_fixed_batch" in case.settings else None]:
        case.check(call_stock(interpreter, given), expected)


@pytest.mark.parametrize("name", ["tied_signatures", "shared_cache", "strings", "tables"])
def test_signatures_state_and_strings(name, tmp_path):
    case = Case(f"{name}.saved")
    interpreter = pare.Interpreter(case.converted(tmp_path))
    for key, inputs, outputs in case.calls:
        case.check(call_signature(interpreter, key, inputs), outputs)
        interpreter.reset_all_variables()  # which leaves these alone, in stock too


@BOTH
def test_the_state_of_a_fused_layer_is_reset(module, tmp_path):
    """A running sum."""
    g = StoredGraph()
    operands = [g.input([1, 1]), np.ones((1, 1)), np.ones((1, 1)), np.zeros(1), g.state([1, 1])]
    model = g.save(tmp_path / "m.tflite", g.op("RNN", operands, [1, 1], options("RNN")))
    interpreter, one = module.Interpreter(str(model)), np.ones((1, 1), "f4")
    assert [call_stock(interpreter, [one])[0].item() for _ in range(2)] == [1, 2]
    interpreter.reset_all_variables()
    assert call_stock(interpreter, [one])[0].item() == 1


@pytest.mark.parametrize("backend", ["simd", "xnnpack"])
def test_a_forked_child_goes_on_without_the_threads(backend):
    inputs, expected = values("tflite_sparse")
    held = [pare.Interpreter(SPARSE, num_threads=2, backend=backend)]
    call_stock(held[0], inputs)

    def run_and_free():
        assert_close(call_stock(held.pop(), inputs), expected)
        gc.collect()

    child = multiprocessing.get_context("fork").Process(target=run_and_free, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@BOTH
def test_the_main_graph_keeps_its_order_and_values_beside_signatures(module, tmp_path):
    p = Program()
    b, a = p.input([2], "b"), p.input([2], "a")
    p.sign("first", y=p.op("SUB", [b, a], [2], options("Sub")))
    p.begin()
    p.sign("second", y=p.op("NEG", [p.input([2])], [2]))
    interpreter = module.Interpreter(str(p.write(tmp_path / "m.tflite")))
    three, one = np.float32([3, 3]), np.float32([1, 1])
    assert interpreter.get_signature_runner("first")(a=one, b=three)["y"].tolist() == [2, 2]
    assert call_stock(interpreter, [one, three])[0].tolist() == [-2, -2]
    assert interpreter.get_signature_runner("second")(x=one[:1])["y"].tolist() == [-1]
    interpreter.invoke()
    assert interpreter.get_tensor(2).tolist() == [-2, -2]


@BOTH
def test_an_input_is_resized_before_the_first_allocation(module, tmp_path):
    """The file's own shape is too small for its window."""
    g = Graph()
    x = g.input([1, 1, 1, 1])
    g.graph.tensors[x].shapeSignature = [1, -1, -1, 1]
    settings = options("Conv2D", padding=1, strideH=1, strideW=1)
    y = g.op("CONV_2D", [x, np.ones((1, 3, 3, 1)), np.zeros(1)], [1, 1, 1, 1], settings)
    interpreter = module.Interpreter(str(g.save(tmp_path / "m.tflite", y)))
    with pytest.raises(RuntimeError):
        interpreter.resize_tensor_input(x, [2, 4, 3, 1], strict=True)
    assert call_stock(interpreter, [np.ones((1, 4, 3, 1), "f4")])[0].ravel().tolist() == [9, 9]
    assert interpreter.get_output_details()[0]["shape"].tolist() == [1, 2, 1, 1]
    assert interpreter.get_tensor(2).shape == (1, 3, 3, 1)


@BOTH
def test_mistakes_raise_what_stock_raises(module, tmp_path):
    (x,), _ = values("tflite_sparse")
    interpreter = module.Interpreter(SPARSE)
    index = interpreter.get_input_details()[0]["index"]
    pytest.raises(ValueError, interpreter.set_tensor, index, x)
    pytest.raises(RuntimeError, interpreter.invoke)
    interpreter.allocate_tensors()
    for wrong in (x.astype("f8"), x[0], x[:, 1:], np.full(x.shape, "text")):
        pytest.raises(ValueError, interpreter.set_tensor, index, wrong)
    pytest.raises(ValueError, interpreter.get_tensor, 10_000)
    pytest.raises(ValueError, interpreter.get_signature_runner, "none such")
    pytest.raises(ValueError, module.Interpreter)
    pytest.raises(ValueError, module.Interpreter, str(tmp_path / "missing.tflite"))
    pytest.raises(ValueError, module.Interpreter, model_content=b"no model at all")
    pytest.raises(ValueError, module.Interpreter, SPARSE, num_threads=0)


def test_what_it_cannot_do_is_refused():
    pytest.raises(ValueError, pare.Interpreter, SPARSE, backend="simdd").match("simdd")
    pytest.raises(ValueError, pare.Interpreter, SPARSE, experimental_preserve_all_tensors=True)
    pytest.raises(ValueError, pare.Interpreter, SPARSE, experimental_delegates=[object()])


@BOTH
def test_a_view_writes_through_and_blocks_what_would_move_it(module):
    (x,), expected = values("tflite_sparse")
    interpreter = module.Interpreter(SPARSE)
    interpreter.allocate_tensors()
    given, result = (
        interpreter.tensor(side[0]["index"])
        for side in (interpreter.get_input_details(), interpreter.get_output_details())
    )
    given()[...] = x
    row = given()[0]
    pytest.raises(RuntimeError, interpreter.invoke)
    del row
    interpreter.invoke()
    scores = result()
    del interpreter, given, result
    gc.collect()
    assert_close([scores], expected[:1])


def test_values_in_any_layout_and_byte_order():
    (x,), expected = values("tflite_sparse")
    interpreter = pare.Interpreter(SPARSE)
    for given in (np.asfortranarray(x), x.astype(">f4")):
        assert_close(call_stock(interpreter, [given]), expected)


def test_threads_share_an_interpreter(tmp_path):
    p = Program()
    p.sign("negate", y=p.op("NEG", [p.input([1])], [1]))
    runner = pare.Interpreter(p.write(tmp_path / "m.tflite")).get_signature_runner()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: runner(x=np.ones(n, "f4"))["y"].sum(), range(300))
        assert list(sums) == [-n for n in range(300)]


def test_other_threads_go_on_while_it_runs(tmp_path):
    """This thread sees the output half written, which it cannot if the lock is held."""
    g = Graph()
    x = g.input([256, 512])
    y = g.dense(x, np.ones((512, 512)))
    interpreter = pare.Interpreter(g.save(tmp_path / "m.tflite", y), backend="reference")
    interpreter.allocate_tensors()
    address = interpreter.tensor(y)().ctypes.data
    first, last = (ctypes.c_float.from_address(address + 4 * i) for i in (0, 256 * 512 - 1))
    seen = False
    for turn in range(1, 200):
        interpreter.set_tensor(x, np.full((256, 512), turn, "f4"))
        worker = threading.Thread(target=interpreter.invoke)
        worker.start()
        while worker.is_alive():
            seen |= first.value > last.value
            time.sleep(0)
        if seen:
            return
    pytest.fail("no run was seen half done")
