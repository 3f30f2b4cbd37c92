"""Keras files compute what Keras recorded, in Pare and in stock."""

import pytest
from harness import pare_json, run_pare, stock
from recorded_models import Case, call_stock, names, stacked


@pytest.mark.parametrize("name", names("*.keras*"))
def test_recorded_model(name, tmp_path):
    case = Case(name)
    model = case.converted(tmp_path)
    _, inputs, outputs = zip(*case.calls, strict=True)
    for delegate in (True, False):
        interpreter = stock(model, delegate)
        for _, given, expected in case.calls[: 1 if "has_fixed_batch" in case.settings else None]:
            case.check(call_stock(interpreter, given), expected)
    if case.settings.get("streams"):
        case.check(run_pare(model, stacked(inputs), tmp_path, "--sequence"), stacked(outputs))
        return
    case.check(run_pare(model, inputs[0], tmp_path), outputs[0])
    declared = pare_json("inspect", case.source)["inputs"]
    flags = [f"--input={end['name']}={','.join(map(str, end['shape']))}" for end in declared]
    case.check(run_pare(case.source, inputs[1], tmp_path, *flags), outputs[1])
