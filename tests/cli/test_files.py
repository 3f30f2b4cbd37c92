"""No file is lost, exposed or mixed up, and no name steers the terminal."""

import gzip
import io
import json
import os
import pathlib
import resource
import shutil
import signal
import stat
import subprocess
import time

import numpy as np
import pytest
from harness import PARE, SANITIZERS, pare, refused
from small_models import Graph

RESUME = pathlib.Path("out.tflite.resume")
COPY = ("densify", "m.tflite", "-o")


def perceptron(path, seed=0, name="y"):
    g, random = Graph(), np.random.default_rng(seed)
    x = g.input([1, 32])
    for shape in [(64, 32), (64, 64)]:
        x = g.dense(x, random.standard_normal(shape) / 6, activation="RELU")
    return g.save(pathlib.Path(path), g.dense(x, random.standard_normal((10, 64)) / 6, name=name))


def rows():
    return np.random.default_rng(1).standard_normal((1000, 32)).astype("f4")


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    perceptron("m.tflite")
    np.save("rows.npy", rows())


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o775])
def test_a_replaced_file_keeps_its_mode(mode):
    os.chmod("m.tflite", mode)
    pare(*COPY, "m.tflite", umask=0o022)
    assert stat.S_IMODE(os.stat("m.tflite").st_mode) == mode


def test_links_stay_links():
    os.mkdir("releases")
    os.symlink("v2.tflite", "releases/latest")
    os.symlink("releases/latest", "current")
    for _ in ("while it dangles", "once it leads somewhere"):
        pare(*COPY, "current")
        assert os.path.islink("current") and os.path.islink("releases/latest")
        assert pathlib.Path("releases/v2.tflite").read_bytes()[4:8] == b"TFL3"
    os.symlink("circle", "circle")
    assert "circle" in refused(*COPY, "circle")


def test_standard_output_gets_the_model_alone_and_keeps_its_log():
    os.symlink("/proc/self/fd/1", "stdout")
    pare(*COPY, "plain.tflite")
    model = pathlib.Path("plain.tflite").read_bytes()
    piped = subprocess.run([PARE, *COPY, "stdout", "--json"], capture_output=True, check=True)
    assert piped.stdout == model and json.loads(piped.stderr)
    pathlib.Path("log").write_bytes(b"earlier\n")
    with open("log", "ab") as log:
        subprocess.run([PARE, *COPY, "stdout"], stdout=log, check=True)
    assert pathlib.Path("log").read_bytes() == b"earlier\n" + model


def test_reports_leave_out_folders():
    os.makedirs("some account/project")
    model = shutil.copy("m.tflite", "some account/project")
    pare("quantize", model, "-o", model, "--type=float16", "--report=page.html")
    page = pathlib.Path("page.html").read_text()
    assert "m.tflite" in page and "account" not in page


def test_names_cannot_steer_the_terminal():
    perceptron("m.tflite", name=b"caf\xc3\xa9\xe9\x9b\xc2\x85\r\npass\xe2\x80\xae")
    shown = "café\\xe9\\x9b\\x85\\x0d\\x0apass\\u202e"
    assert f"\n{shown} float32" in pare("inspect", "m.tflite", "--nodes").stdout
    assert "absent\\x0a  pass" in refused("inspect", "absent\n  pass")
    assert pare("inspect", "m.tflite", "--json").stdout.isascii()


def tuning(steps, output="out.tflite"):
    flags = ["--sparsity=0.5", "--allocation=uniform", "--max-drop=100", "--threads=1"]
    return ["prune", "m.tflite", "-o", output, "--data=rows.npy", f"--steps={steps}", *flags]


def disturbed(disturb, *flags):
    """Holds a run still once it has saved its progress, calls `disturb`, and lets it end."""
    line = [PARE, *tuning(1000), *flags]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as run:
        # Short turns, so that a save falls due early in the run.
        while not RESUME.exists():
            assert run.poll() is None
            run.send_signal(signal.SIGCONT)
            time.sleep(0.005)
            run.send_signal(signal.SIGSTOP)
            time.sleep(0.03)
        disturb(run)
        run.send_signal(signal.SIGCONT)
        message = run.communicate()[1]
    return run.returncode, message


def test_progress_outlives_other_runs_and_is_not_mixed_with_them():
    disturbed(lambda run: run.kill())
    progress = RESUME.read_bytes()
    assert stat.S_IMODE(RESUME.stat().st_mode) == 0o600
    assert "It is kept as" in pare(*tuning(5)).stderr
    for row in (998, 999):
        np.save("rows.npy", rows() + (np.arange(1000) >= row - 9)[:, None].astype("f4"))
        assert "resuming" not in pare(*tuning(1000)).stderr
    assert progress in [path.read_bytes() for path in pathlib.Path().iterdir()]
    np.save("rows.npy", rows())
    assert "resuming" in pare(*tuning(1000)).stderr
    pare(*tuning(1000, "whole.tflite"))
    assert pathlib.Path("out.tflite").read_bytes() == pathlib.Path("whole.tflite").read_bytes()


def test_another_rate_is_another_run_under_a_deadline_too():
    disturbed(lambda run: run.kill(), "--minutes=10", "--rate=0.01")
    assert "resuming" not in pare(*tuning(1000), "--minutes=10", "--rate=0.005").stderr
    assert "resuming" in pare(*tuning(1000), "--minutes=10", "--rate=0.01").stderr


@pytest.mark.parametrize("contents", [b"", b"pare resume 1\n" + bytes(99)])
def test_unusable_progress_is_set_aside(contents):
    RESUME.write_bytes(contents)
    assert "out.tflite.resume.damaged" in pare(*tuning(5)).stderr
    assert pathlib.Path("out.tflite.resume.damaged").read_bytes() == contents


@pytest.mark.parametrize(
    "disturb",
    [lambda run: os.truncate("rows.npy", 0), lambda run: np.save("rows.npy", -rows())],
    ids=["cut short", "written over"],
)
def test_samples_that_change_during_a_run(disturb):
    code, message = disturbed(disturb)
    assert code == 2 and "rows.npy: the file was changed" in message
    assert not os.path.exists("out.tflite")


def npy_header(*shape):
    file = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, fields)
    return file.getvalue()


@pytest.mark.parametrize(
    ("lead", "cause"),
    [
        (b"text", "not an image"),
        (npy_header(10**6, 31), "a sample has shape"),
        (npy_header(10**6, 32), "would unpack to 128000128 bytes"),
        (npy_header(10, 32), "more than the 1408 bytes"),
    ],
    ids=["no array", "wrong shape", "too large", "endless"],
)
def test_an_archive_is_refused_before_it_fills_the_disk(lead, cause):
    pathlib.Path("data.gz").write_bytes(gzip.compress(lead) + gzip.compress(bytes(1 << 20)) * 128)
    words = ("eval", "m.tflite", "--against=m.tflite", "--data=data.gz")
    assert cause in pare(*words, code=2, preexec_fn=limited(resource.RLIMIT_FSIZE, 1 << 16)).stderr


@pytest.mark.skipif(bool(SANITIZERS), reason="sanitizers need more address space")
@pytest.mark.parametrize("words", ["bench", "eval --against=m.tflite --data=rows.npy"])
def test_threads_that_cannot_start(words):
    def cap():
        limited(resource.RLIMIT_STACK, 64 << 20)()
        limited(resource.RLIMIT_AS, 4 << 30)()

    done = pare(*words.split(), "m.tflite", "--threads=256", code=2, preexec_fn=cap, timeout=60)
    assert "cannot start 256 threads" in done.stderr


@pytest.mark.parametrize("depth", [8000, 100_000])
@pytest.mark.parametrize("form", ["{}a = 1", "[{}a]", "a = {{ {}a = 1 }}"])
def test_a_deep_recipe_is_refused(form, depth):
    pathlib.Path("deep.toml").write_text(form.format("a." * depth))
    assert "deep.toml" in refused("prune", "m.tflite", "-o", "out.tflite", "--config", "deep.toml")
