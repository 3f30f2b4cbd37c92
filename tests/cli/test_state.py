"""State, signatures, tables and strings compute what TensorFlow recorded, in Pare and in stock."""

import pytest
from harness import refused, run_pare, stock
from recorded_models import Case, names, stacked


def call_signature(interpreter, key, inputs):
    runner = interpreter.get_signature_runner(key)
    outputs = runner(**dict(zip(sorted(runner.get_input_details()), inputs, strict=True)))
    return [outputs[name] for name in sorted(outputs)]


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
