"""State, signatures, tables and strings compute what TensorFlow recorded, in Pare and in stock."""

import numpy as np
import pytest
from harness import assert_close, pare, refused, run_pare, stock
from recorded_models import Case, call_signature, call_stock, names, stacked
from small_models import Stored


@pytest.mark.parametrize("name", names("*.saved"))
def test_recorded_model(name, tmp_path):
    case = Case(name)
    if "refusal" in case.settings:
        assert case.settings["refusal"] in refused("convert", case.source, "-o", tmp_path / "out")
        return
    model = case.converted(tmp_path, "--verify")
    for delegate in (True, False):
        interpreter = stock(model, delegate)
        for key, inputs, outputs in case.calls:
            case.check(call_signature(interpreter, key, inputs), outputs)
    keys, inputs, outputs = zip(*case.calls, strict=True)
    if len(set(keys)) == 1:
        case.check(run_pare(model, stacked(inputs), tmp_path, "--sequence"), stacked(outputs))


def test_the_masks_of_pruning_wrappers_are_no_state(tmp_path):
    ops = Stored(Case("pruning_wrappers.saved").converted(tmp_path)).ops
    assert "CONV_2D" in ops and not {"READ_VARIABLE", "ASSIGN_VARIABLE", "MUL"} & set(ops)


def test_signatures_store_shared_weights_once(tmp_path):
    assert Case("tied_signatures.saved").converted(tmp_path).stat().st_size < 1.4 * 48 * 64 * 4


@pytest.mark.parametrize(
    "name", ["ring_buffer.saved", "stateful.keras3", "exported_vocabulary.saved"]
)
@pytest.mark.parametrize("kind", ["float16", "dynamic", "int8"])
def test_quantized_models_keep_their_state_and_tables(name, kind, tmp_path):
    case = Case(name)
    _, inputs, _ = zip(*case.calls, strict=True)
    flags = ["--type", kind]
    if kind == "int8":
        columns = zip(*(inputs * 12), strict=True)
        np.savez(tmp_path / "samples.npz", *(np.concatenate(column) for column in columns))
        flags += ["--data", tmp_path / "samples.npz", "--allow-float"]
        flags += ["--input-type", "float", "--output-type", "float"]
    pare("quantize", case.source, "-o", tmp_path / "small.tflite", *flags)
    interpreter = stock(tmp_path / "small.tflite")
    for _, given, expected in case.calls:
        assert_close(call_stock(interpreter, given), expected, 0.1)
