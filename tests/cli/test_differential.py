"""Random graphs, and graphs at stock's limits, give TensorFlow's recorded outputs everywhere.

scripts/record_differential.py makes them. PARE_DIFFERENTIAL names another file of its making.
"""

import os

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import TESTDATA, assert_close, pare, run_pare, run_stock, stock
from quantized import quantize
from small_models import Stored

RECORDED = np.load(os.environ.get("PARE_DIFFERENTIAL", TESTDATA / "differential.npz"))
CASES = [key.removesuffix("/graph") for key in RECORDED if key.endswith("/graph")]
BACKENDS = ("reference", "xnnpack", "simd", "opencl", "auto")
# The recorder keeps a graph only if rounding each step moves its output by under 2%.
MOST_8_BIT_ERROR = 0.08


def arrays(name, side):
    count = sum(key.startswith(f"{name}/{side}") for key in RECORDED)
    return [RECORDED[f"{name}/{side}{i}"] for i in range(count)]


def converted(name, folder, *flags):
    source, model = folder / "model.pb", folder / "model.tflite"
    source.write_bytes(RECORDED[f"{name}/graph"].tobytes())
    done = pare("convert", source, *RECORDED[f"{name}/flags"], *flags, "-o", model)
    assert "warning" not in done.stderr
    return model


def everywhere(model, inputs, folder):
    outputs = {name: run_pare(model, inputs, folder, "--backend", name) for name in BACKENDS}
    for name, delegate in (("stock", True), ("stock without its delegate", False)):
        stock(model, delegate).allocate_tensors()  # at the default sizes
        outputs[name] = run_stock(model, inputs, delegate)
    return outputs


@pytest.mark.parametrize("name", CASES)
def test_float(name, tmp_path):
    model = converted(name, tmp_path)
    for got in everywhere(model, arrays(name, "in"), tmp_path).values():
        assert_close(got, arrays(name, "out"))


@pytest.mark.parametrize("scheme", ["int8", "uint8"])
@pytest.mark.parametrize("name", [name for name in CASES if RECORDED[f"{name}/quantizes"]])
def test_8_bits(name, scheme, tmp_path):
    inputs = arrays(name, "in")
    # Calibration on the inputs themselves leaves only the kernels and the rounding to err.
    samples = {f"in{i}": np.stack([x] * 8) for i, x in enumerate(inputs)}
    flags = ("--input-type", "float", "--output-type", "float", "--allow-float", "--plain")
    flags += ("--max-drop", 100, "--threads", 1)
    model, _ = quantize(converted(name, tmp_path), scheme, *flags, samples=samples)
    assert scheme in Stored(model).types()
    for place, outputs in everywhere(model, inputs, tmp_path).items():
        for i, (got, expected) in enumerate(zip(outputs, arrays(name, "out"), strict=True)):
            error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
            assert error < MOST_8_BIT_ERROR, f"output {i} in {place}"


@pytest.mark.parametrize(
    ("name", "shape"),
    [("u_net", [1, 8, 8, 2]), ("valid_convolution", [1, 4, 4, 2]), ("thirds", [1, 3])],
)
def test_default_sizes_are_ones_that_the_graph_takes(name, shape, tmp_path):
    model = converted(name, tmp_path, "--verify")
    assert list(stock(model).get_input_details()[0]["shape"]) == shape


@pytest.mark.parametrize("name", ["long_strides", "long_strides_dynamic"])
def test_windows_that_skip_the_end_are_padded_explicitly(name, tmp_path):
    """TensorFlow 2.19's delegate gets them wrong as SAME."""
    stored = Stored(converted(name, tmp_path))
    layers = [n for n, op in zip(stored.graph.operators, stored.ops, strict=True) if "CONV" in op]
    assert [node.builtinOptions.padding for node in layers] == [fb.Padding.VALID] * 8


def test_a_transposed_stride_stays_within_the_output(tmp_path):
    """TensorFlow 2.19's delegate crashes otherwise."""
    (node,) = Stored(converted("short_output", tmp_path)).graph.operators
    assert (node.builtinOptions.strideH, node.builtinOptions.strideW) == (2, 1)
