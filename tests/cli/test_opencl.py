"""The opencl backend as users meet it: its library, its devices, its failures and its limits."""

import collections
import json
import os
import re

import numpy as np
import pytest
from harness import FASHION, PARE, assert_close, pare, pare_json, run_stock
from small_models import Graph, options
from stored_models import StoredGraph

MOCK = PARE.parent / "tests/runtime/delegates/opencl/libmock_opencl.so"
OUT_OF_RESOURCES, INVALID_VALUE = -5, -30


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("opencl") / "model.tflite"
    pare("convert", FASHION / "model.ckpt.meta", "--input", "images=-1,28,28,1", "-o", path)
    return path


def environment(**changes):
    return {"env": os.environ | {name: str(value) for name, value in changes.items()}}


def run(model, results, backend="opencl", code=0, **settings):
    command = ["run", model, FASHION / "in0.npy", "-o", results, "--backend", backend, "--json"]
    done = pare(*command, code=code, **environment(**settings))
    assert results.exists() == (code == 0)
    return done


def calls_in(done):
    return collections.Counter(re.findall(r"^mock: (\w+)", done.stderr, re.MULTILINE))


def test_a_classifier_runs_whole_and_the_device_is_named(model, tmp_path):
    done = run(model, tmp_path / "out")
    report = json.loads(done.stdout)
    assert list(report["backends"]) == ["opencl"]
    assert f"opencl runs on the {report['devices']['opencl']}" in done.stderr
    assert_close([np.load(tmp_path / "out/out0.npy")], [np.load(FASHION / "out0.npy")])
    pare("verify", model, "--backend", "opencl", "--strict")


def test_only_inputs_and_outputs_travel_on_a_run(model):
    def calls(runs):
        flags = ["--backend", "opencl", "--strict", "--runs", runs]
        return calls_in(pare("bench", model, *flags, **environment(PARE_OPENCL_LIBRARY=MOCK)))

    once = calls(1)
    assert once["clBuildProgram"] == 1
    more = calls(2) - once
    assert more.pop("clEnqueueNDRangeKernel") > 5
    assert more == {"clEnqueueWriteBuffer": 1, "clFinish": 1, "clEnqueueReadBuffer": 1}


def test_auto_does_not_even_load_the_library(model, tmp_path):
    done = run(model, tmp_path / "out", "auto", PARE_OPENCL_LIBRARY=MOCK, MOCK_GPU=1)
    assert "opencl" not in json.loads(done.stdout)["backends"]
    assert not calls_in(done)


def test_an_android_library_is_found_by_its_name(model, tmp_path):
    """The files that come before it are no libraries, so the mock cannot load a driver either."""
    for name in ("libOpenCL.so.1", "libOpenCL.so"):
        (tmp_path / name).write_text("not a library")
    (tmp_path / "libOpenCL-pixel.so").symlink_to(MOCK)
    done = run(model, tmp_path / "out", code=2, LD_LIBRARY_PATH=tmp_path)
    assert calls_in(done) == {"enableOpenCL": 1}
    assert "libOpenCL-pixel.so lacks clGetPlatformIDs" in done.stderr
    assert "libGLES_mali.so" in done.stderr


def test_a_gpu_comes_first_unless_another_device_is_named(tmp_path):
    g = Graph()
    shape = np.load(FASHION / "in0.npy").shape
    flat = g.save(tmp_path / "m", g.op("RESHAPE", [g.input(shape), [-1]], [np.prod(shape)]))

    def device(name, **more):
        settings = {"PARE_OPENCL_LIBRARY": MOCK, "POCL_DEVICES": "basic pthread", **more}
        return json.loads(run(flat, tmp_path / name, **settings).stdout)["devices"]["opencl"]

    second = device("second", PARE_OPENCL_DEVICE="PThread")
    assert second.startswith("CPU pthread")
    assert device("first", PARE_OPENCL_DEVICE="portable").startswith("CPU basic")
    assert device("gpu", PARE_OPENCL_DEVICE="portable", MOCK_GPU=1) == f"GPU{second[3:]}"


ON_POCL = {"PARE_OPENCL_DEVICE": "portable"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"PARE_OPENCL_LIBRARY": "/nonexistent.so"}, "no OpenCL library can be loaded"),
        ({"PARE_OPENCL_LIBRARY": MOCK, "MOCK_LACKS": "clFinish"}, "lacks clFinish"),
        ({"OCL_ICD_VENDORS": MOCK.parent}, "finds no OpenCL device. Install"),
        ({"PARE_OPENCL_DEVICE": "abacus"}, "'abacus', which is part of none of these: "),
        ({**ON_POCL, "POCL_MAX_WORK_GROUP_SIZE": 32}, "has too small work groups"),
        ({**ON_POCL, "POCL_EXTRA_BUILD_FLAGS": "-Dconvolve=1"}, "layers.cl"),
    ],
)
def test_a_backend_that_cannot_start_says_why(model, tmp_path, settings, message):
    assert message in run(model, tmp_path / "out", code=2, **settings).stderr


FUNCTIONS = """GetPlatformIDs GetDeviceIDs GetDeviceInfo CreateContext CreateCommandQueue
CreateProgramWithSource BuildProgram CreateKernel SetKernelArg EnqueueWriteBuffer
EnqueueNDRangeKernel Finish EnqueueReadBuffer"""


@pytest.mark.parametrize(
    ("function", "status", "remedy"),
    [
        *((name, INVALID_VALUE, "Update the driver") for name in FUNCTIONS.split()),
        ("CreateBuffer", OUT_OF_RESOURCES, "Use smaller inputs"),
    ],
)
def test_a_failing_driver_is_an_error(model, tmp_path, function, status, remedy):
    settings = {"PARE_OPENCL_LIBRARY": MOCK, "MOCK_FAILS": f"cl{function}", "MOCK_STATUS": status}
    message = run(model, tmp_path / "out", code=2, **settings).stderr
    assert f"error {status}" in message and remedy in message


def test_refused_nodes_run_on_the_cpu_between_those_on_the_device(tmp_path):
    g = StoredGraph()
    x = g.result("TANH", [g.fed(g.noise([4, 6]))])
    x = g.result("FULLY_CONNECTED", [x, g.fed(g.noise([5, 6])), -1], options("FullyConnected"))
    x = g.result("SIN", [g.result("TANH", [x])])
    counts = g.fed(np.int32([1, 2]))
    outputs = [g.result("TANH", [x]), g.result("ADD", [counts, counts], options("Add"), "int32")]
    outputs += [g.result("GATHER", [x, counts], options("Gather"))]
    model = g.save(tmp_path / "m", *outputs)
    for i, values in enumerate(g.feeds):
        np.save(tmp_path / f"in{i}.npy", values)
    command = ["run", model, *sorted(tmp_path.glob("in*.npy")), "--backend", "opencl", "-o"]
    report = pare_json(*command, tmp_path / "out")
    assert report["backends"]["opencl"] == 3
    assert_close([np.load(out["file"]) for out in report["outputs"]], run_stock(model, g.feeds))
    message = pare(*command, tmp_path / "strict", "--strict", code=1).stderr
    assert message.count("opencl: its operand 1 must be a constant") == 2
    assert "opencl: it has no kernel for SIN" in message
    assert "opencl: it has int32 values" in message


@pytest.mark.parametrize(
    ("op", "rest", "message"), [("RSQRT", [], "below zero"), ("GATHER", [[7]], "index 7")]
)
def test_what_stock_stops_at_is_not_computed_quietly(op, rest, message, tmp_path):
    g = StoredGraph()
    y = g.result(op, [g.fed(np.int8([-9, 5]), 0.1), *rest], None, "int8", 0.1)
    np.save(tmp_path / "x.npy", g.feeds[0])
    command = ["run", g.save(tmp_path / "m", y), tmp_path / "x.npy", "-o", tmp_path / "out"]
    assert message in pare(*command, "--backend", "opencl", code=2).stderr
