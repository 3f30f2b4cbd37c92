"""Quantizes models, and runs the results in stock LiteRT on real values."""

import numpy as np
from harness import pare_json, stock


def quantize(model, scheme, *flags, samples=None, code=0):
    """Returns the file and the report. `samples` is an array, or a dict of them by input name."""
    output = model.with_name(f"{model.stem}_{scheme}.tflite")
    if isinstance(samples, dict):
        np.savez(model.with_suffix(".npz"), **samples)
        flags += ("--data", model.with_suffix(".npz"))
    elif samples is not None:
        np.save(model.with_suffix(".npy"), samples)
        flags += ("--data", model.with_suffix(".npy"))
    return output, pare_json("quantize", model, "-o", output, "--type", scheme, *flags, code=code)


def real_outputs(model, *inputs, delegate=True):
    """Each input and output has one row per sample."""
    interpreter = stock(model, delegate)
    interpreter.allocate_tensors()
    sources, sinks = interpreter.get_input_details(), interpreter.get_output_details()
    outputs = [[] for _ in sinks]
    for sample in zip(*inputs, strict=True):
        for detail, values in zip(sources, sample, strict=True):
            scale, zero_point = detail["quantization"]
            if scale:
                limits = np.iinfo(detail["dtype"])
                values = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
            values = values.astype(detail["dtype"]).reshape(detail["shape"])
            interpreter.set_tensor(detail["index"], values)
        interpreter.invoke()
        for rows, detail in zip(outputs, sinks, strict=True):
            scale, zero_point = detail["quantization"]
            values = interpreter.get_tensor(detail["index"]).astype(np.float64)
            rows.append(scale * (values - zero_point) if scale else values)
    return [np.stack(rows) for rows in outputs]


def stock_error(model, original, *inputs):
    """The worst relative error of any output, with stock's delegate and without."""
    expected = real_outputs(original, *inputs)
    return max(
        np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
        for delegate in (True, False)
        for got, wanted in zip(
            real_outputs(model, *inputs, delegate=delegate), expected, strict=True
        )
    )
