"""What all commands share."""

import contextlib
import os
import pty
import re
import subprocess

import numpy as np
import pytest
from harness import COMMANDS, FASHION, FASHION_DATA, PARE, ROOT, SANITIZERS, pare, refused
from small_models import Graph

META = FASHION / "model.ckpt.meta"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_bad_usage_exits_2(command):
    assert re.search(rf"Example:\n  pare {command} ", pare(command, "--help").stdout)
    assert "--help" in refused(command)


def test_a_mistyped_command_gets_a_suggestion():
    listed = pare("--help").stdout.split("Subcommands:")[1]
    assert re.findall(r"^  (\w+) ", listed, re.MULTILINE) == COMMANDS
    assert "Did you mean 'convert'" in refused("convret")
    assert re.fullmatch(r"pare \d+\.\d+\.\d+\n", pare("--version").stdout)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.zeros((1, 28, 27, 1), np.float32), "takes shape [1,28,28,1]"),
        (np.zeros((1, 28, 28, 1), np.uint8), "astype('float32')"),
        (np.array(["a"]), "takes float32 values, but got string"),
    ],
)
def test_run_refuses_unfit_inputs(values, words, tmp_path):
    np.save(tmp_path / "x.npy", values)
    assert words in refused("run", META, tmp_path / "x.npy", "-o", tmp_path / "out")


def test_run_refuses_floats_that_a_quantized_input_would_clip(tmp_path):
    small, images = tmp_path / "small.tflite", np.load(FASHION / "in0.npy")
    pare(
        "quantize",
        META,
        "-o",
        small,
        "--type=uint8",
        "--data",
        FASHION / "in0.npy",
        "--max-drop=100",
    )
    np.save(tmp_path / "x.npy", 255 * images[:1])
    assert "clipped" in refused("run", small, tmp_path / "x.npy", "-o", tmp_path / "out")
    np.save(tmp_path / "x.npy", 1.1 * images[:1])
    pare("run", small, tmp_path / "x.npy", "-o", tmp_path / "out")


def test_run_takes_any_order_and_byte_order(tmp_path):
    image = np.load(FASHION / "in0.npy")[:1]
    np.save(tmp_path / "x.npy", np.asfortranarray(image[0, ..., 0]).astype(">f8"))
    pare("run", META, tmp_path / "x.npy", "-o", tmp_path)
    np.testing.assert_allclose(
        np.load(tmp_path / "out0.npy"), np.load(FASHION / "out0.npy")[:1], atol=1e-5
    )


def test_an_output_folder_that_is_missing_is_refused(tmp_path):
    assert "cannot write" in refused("convert", META, "-o", tmp_path / "no/m.tflite")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["qu"], ["quantize"]),
        (["prune", "--spa"], ["--sparsity"]),
        (["verify", "--backend", "x"], ["xnnpack"]),
        (["quantize", "--type", "=", "u"], ["uint8"]),
        (["toco", "--mean_val"], ["--mean_value", "--mean_values"]),
        (["convert", "-o", ""], []),
    ],
)
def test_bash_completion(words, expected):
    script = f"""source {ROOT}/tools/completion.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _pare "$1" "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[*]}}" """
    done = subprocess.run(["bash", "-c", script, "bash", PARE, *words], capture_output=True)
    assert done.stdout.decode().split() == expected


def on_a_terminal(*arguments, **environment):
    reader, writer = pty.openpty()
    settings = {"PATH": os.environ["PATH"], "TERM": "xterm"} | environment
    with subprocess.Popen([PARE, *arguments], stdout=writer, stderr=writer, env=settings):
        os.close(writer)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(reader, 4096):
                shown += chunk
    return shown.decode()


def test_colour_honours_no_color():
    assert "\x1b[" in on_a_terminal("convret")
    assert "\x1b[" not in on_a_terminal("convret", NO_COLOR="1")


def test_progress_shows_only_on_a_terminal():
    command = ["eval", META, "--data", FASHION_DATA / "t10k-images-idx3-ubyte.gz", "--range=0,1"]
    command += ["--against", META, "--samples", "100" if SANITIZERS else "1000"]
    assert " left" in on_a_terminal(*command, "--backend", "reference")
    assert "\r" not in pare(*command).stderr


def test_tables_fit_100_columns(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m", g.dense(g.input([1, 4], "é" * 300), np.eye(4), name="y" * 300))
    for command in (["inspect"], ["bench", "--profile"], ["verify", "--backend", "xnnpack"]):
        table = [line for line in pare(*command, model).stdout.splitlines() if "yyy" in line]
        assert 0 < max(map(len, table)) <= 100
