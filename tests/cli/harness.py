"""Runs the pare executable and the stock LiteRT interpreter."""

import importlib
import json
import os
import pathlib
import subprocess

import numpy as np

# The module of stock's Python API. Another release can take its place.
STOCK = importlib.import_module(os.environ.get("PARE_STOCK", "ai_edge_litert.interpreter"))
ROOT = pathlib.Path(__file__).resolve().parents[2]
PARE = pathlib.Path(os.environ.get("PARE", ROOT / "build/pare"))
TESTDATA = ROOT / "testdata"
FASHION = TESTDATA / "fashion_mnist"
FASHION_DATA = pathlib.Path("/usr/share/datasets/fashion-mnist")
SANITIZERS = os.environ.get("PARE_SANITIZERS", "")
# For tests that prune without samples, and do not care what that costs.
ANY_LOSS = ("--max-drop", 100)
LEGACY_COMMANDS = ["toco", "tflite_convert", "freeze_graph"]
COMMANDS = ["compress", "convert", "freeze", "prune", "quantize", "sparsify", "densify", "run"]
COMMANDS += ["verify", "eval", "bench", "inspect", "metadata", *LEGACY_COMMANDS]


def pare(*arguments, code=0, **options):
    """Runs pare and asserts its exit code."""
    done = subprocess.run(
        [PARE, *map(str, arguments)], capture_output=True, text=True, errors="replace", **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def pare_json(*arguments, code=0):
    return json.loads(pare(*arguments, "--json", code=code).stdout)


def refused(*arguments):
    """Asserts exit 2 and that no output file appeared, and returns the message."""
    message = pare(*arguments, code=2).stderr
    if "-o" in arguments:
        assert not pathlib.Path(arguments[arguments.index("-o") + 1]).exists()
    return message


def load_all(folder, prefix):
    """in0.npy, in1.npy, ... or out0.npy, out1.npy, ..."""
    count = len(list(folder.glob(f"{prefix}[0-9]*.npy")))
    return [np.load(folder / f"{prefix}{i}.npy") for i in range(count)]


def run_pare(model, inputs, scratch, *flags):
    paths = [scratch / f"given{i}.npy" for i in range(len(inputs))]
    for path, values in zip(paths, inputs, strict=True):
        np.save(path, values)
    results = pare_json("run", model, *paths, "-o", scratch / "results", *flags)
    return [np.load(output["file"]) for output in results["outputs"]]


def stock(model, delegate=True):
    """A stock interpreter, with its default XNNPACK delegate or without."""
    kind = STOCK.OpResolverType["AUTO" if delegate else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"]
    return STOCK.Interpreter(
        model_path=str(model), num_threads=1, experimental_op_resolver_type=kind
    )


def run_stock(model, inputs, delegate=True):
    interpreter = stock(model, delegate)
    details = interpreter.get_input_details()
    for detail, values in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != values.shape:
            interpreter.resize_tensor_input(detail["index"], values.shape, strict=True)
    interpreter.allocate_tensors()
    for detail, values in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return [
        np.asarray(interpreter.get_tensor(d["index"])) for d in interpreter.get_output_details()
    ]


def assert_close(got, expected, tolerance=1e-4):
    """Floats agree within a share of the largest expected value, and all else exactly."""
    assert len(got) == len(expected)
    for a, b in zip(got, expected, strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype.kind in "fc":
            largest = np.abs(b[np.isfinite(b)]).max(initial=0)
            np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * largest + 1e-7)
        else:
            np.testing.assert_array_equal(a, b)
