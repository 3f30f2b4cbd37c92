"""What all commands share."""

import re

import numpy as np
import pytest
from harness import FASHION, pare, refused

META = FASHION / "model.ckpt.meta"
COMMANDS = re.findall(r"^  (\w+) ", pare("--help").stdout.split("Subcommands:")[1], re.MULTILINE)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_bad_usage_exits_2(command):
    assert re.search(rf"Example:\n  pare {command} ", pare(command, "--help").stdout)
    assert "--help" in refused(command)


def test_a_mistyped_command_gets_a_suggestion():
    assert len(COMMANDS) == 14
    assert "Did you mean 'convert'" in refused("convret")
    assert re.fullmatch(r"pare \d+\.\d+\.\d+\n", pare("--version").stdout)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.zeros((1, 28, 27, 1), np.float32), "takes shape [1,28,28,1]"),
        (np.zeros((1, 28, 28, 1), np.uint8), "astype('float32')"),
        (np.array(["a"]), "element type"),
    ],
)
def test_run_refuses_unfit_inputs(values, words, tmp_path):
    np.save(tmp_path / "x.npy", values)
    assert words in refused("run", META, tmp_path / "x.npy", "-o", tmp_path / "out")


def test_run_takes_any_order_and_byte_order(tmp_path):
    image = np.load(FASHION / "in0.npy")[:1]
    np.save(tmp_path / "x.npy", np.asfortranarray(image[0, ..., 0]).astype(">f8"))
    pare("run", META, tmp_path / "x.npy", "-o", tmp_path)
    np.testing.assert_allclose(
        np.load(tmp_path / "out0.npy"), np.load(FASHION / "out0.npy")[:1], atol=1e-5
    )


def test_an_output_folder_that_is_missing_is_refused(tmp_path):
    assert "cannot write" in refused("convert", META, "-o", tmp_path / "no/m.tflite")
