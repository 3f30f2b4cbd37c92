"""Every recorded model gives TensorFlow's outputs, in Pare and in stock LiteRT."""

import re

import pytest
from harness import assert_close, pare, pare_json, run_pare, run_stock, stock
from recorded import CASES, converted, source, values


def check(name, got, expected):
    names = [flag for flag in CASES[name]["flags"] if flag.startswith("out/")] or range(
        len(expected)
    )
    assert len(got) == len(expected) == len(names)
    for output, a, b in zip(names, got, expected, strict=True):
        try:
            assert_close([a], [b], CASES[name].get("tolerance", 2e-5))
        except AssertionError as error:
            raise AssertionError(f"{output}: {error}") from None


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(name, tmp_path):
    inputs, expected = values(name)
    model = converted(name, tmp_path)
    for backend in ("reference", "xnnpack", "auto"):
        check(name, run_pare(model, inputs, tmp_path, "--backend", backend), expected)
    for delegate in (False, True):
        check(name, run_stock(model, inputs, delegate), expected)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "ops" in case])
def test_patterns_become_the_ops_they_spell(name):
    listing = pare("inspect", *source(name), "--nodes").stdout
    assert " ".join(re.findall(r" = (\w+)\(", listing)) == CASES[name]["ops"]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_only_short_loops_are_unrolled(version, tmp_path):
    def loops(name):
        return pare_json("inspect", converted(f"{name}_{version}", tmp_path))["ops"].get("WHILE", 0)

    assert (loops("short_rnn"), loops("long_rnn"), loops("dynamic_rnn")) == (0, 1, 1)


def test_an_unrolled_loop_stores_its_weights_once(tmp_path):
    details = stock(converted("short_rnn_v1", tmp_path), delegate=False).get_tensor_details()
    assert sum(tuple(detail["shape"]) == (4, 7) for detail in details) == 1
