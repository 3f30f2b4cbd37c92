"""Every command handles every signature, and weights that they share stay shared."""

import numpy as np
import pytest
from harness import pare, pare_json, refused, run_pare
from several_graphs import Program, calls_in_stock, relative_error

RANDOM = np.random.default_rng(0)
TRUNK = [RANDOM.normal(size=(128, 128)) / 9 for _ in range(4)]
HEAD, NARROW = RANDOM.normal(size=(10, 128)) / 11, RANDOM.normal(size=(128, 16)) / 4
X, Z = RANDOM.normal(size=(1, 128)).astype("f4"), RANDOM.normal(size=(1, 16)).astype("f4")
CALLS = [("embed", {"x": X}), ("score", {"z": Z})]


def two_signatures(path, head=HEAD):
    """Both run one trunk. `score` has another input, and two outputs out of their keys' order."""
    g = Program()

    def trunk(x):
        for weights in TRUNK:
            x = g.dense(x, g.shared(weights), activation="RELU")
        return x

    g.sign("embed", y=trunk(g.input([1, 128])))
    g.begin()
    features = trunk(g.dense(g.input([1, 16], "z"), NARROW))
    g.sign("score", scores=g.dense(features, head), features=features)
    return g.write(path)


@pytest.fixture
def source(tmp_path):
    return two_signatures(tmp_path / "source.tflite")


@pytest.fixture
def data(tmp_path):
    np.save(tmp_path / "x.npy", RANDOM.normal(size=(300, 128)).astype("f4"))
    np.save(tmp_path / "z.npy", RANDOM.normal(size=(400, 16)).astype("f4"))
    return ["--data", f"embed={tmp_path}/x.npy", "--data", f"score={tmp_path}/z.npy"]


def worst_error(model, source):
    pairs = zip(calls_in_stock(model, CALLS), calls_in_stock(source, CALLS), strict=True)
    return max(relative_error(got[key], want[key]) for got, want in pairs for key in want)


@pytest.mark.parametrize(
    ("kind", "size", "error"),
    [("float16", 0.53, 0.005), ("dynamic", 0.33, 0.05), ("int8", 0.4, 0.1), ("uint8", 0.33, 0.1)],
)
def test_quantizing_shrinks_all_signatures(source, data, tmp_path, kind, size, error):
    small = tmp_path / "small.tflite"
    flags = data if "int8" in kind else []
    report = pare_json("quantize", source, "-o", small, "--type", kind, *flags)
    assert len(report["check"]["outputs"]) == 3
    assert small.stat().st_size < size * source.stat().st_size
    assert 0 < worst_error(small, source) < error


def test_samples_that_fit_one_signature_name_the_other(source, data, tmp_path):
    command = ["quantize", source, "-o", tmp_path / "no.tflite", "--type", "int8"]
    for flags in (["--data", tmp_path / "x.npy"], data[:2]):
        assert "signature 'score'" in refused(*command, *flags)
    assert "embed, score" in refused(*command, "--data", f"absent={tmp_path}/x.npy")


@pytest.mark.parametrize("with_data", [False, True])
def test_pruned_weights_are_stored_once(source, data, tmp_path, with_data):
    pruned, dense = tmp_path / "pruned.tflite", tmp_path / "dense.tflite"
    flags = ["--layers", "*", "--allocation", "uniform", "--max-drop", 100, *data * with_data]
    pare("prune", source, "-o", pruned, "--sparsity", 0.8, *flags)
    assert pruned.stat().st_size < 0.32 * source.stat().st_size
    shares = [layer["sparsity"] for layer in pare_json("inspect", pruned)["layers"]]
    assert shares == pytest.approx([0.8] * 10, abs=0.01)
    pare("densify", pruned, "-o", dense)
    assert dense.stat().st_size < 1.02 * source.stat().st_size
    assert worst_error(pruned, dense) < 1e-5


def test_run_takes_a_signature_and_sorts_its_keys(source, tmp_path):
    want = calls_in_stock(source, CALLS)[1]
    features, scores = run_pare(source, [Z], tmp_path, "--signature", "score")
    assert relative_error(features, want["features"]) < 1e-5
    assert relative_error(scores, want["scores"]) < 1e-5
    assert "embed, score" in refused("bench", source, "--signature", "absent")
    ends = pare_json("inspect", source)["signature_ends"]["score"]
    assert [output["name"] for output in ends["outputs"]] == ["features", "scores"]


def test_verify_looks_at_every_signature(source, tmp_path):
    other = two_signatures(tmp_path / "other.tflite", head=-HEAD)
    checks = pare_json("verify", source, "--against", other, code=1)["checks"]
    assert {c["name"]: c["passed"] for c in checks} == {
        "outputs of embed": True,
        "outputs of score": False,
    }
    pare("verify", source, "--against", other, "--signature", "embed")
    pare("verify", source, "--against", other, "--max-drop", "score/scores=100")
    assert "matches no" in refused(
        "verify", source, "--against", other, "--max-drop", "embed/scores=9"
    )
