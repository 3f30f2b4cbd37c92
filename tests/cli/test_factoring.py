"""Layers that become two sparse factors, as stock LiteRT reads and runs them."""

import numpy as np
import pytest
from fashion import weights_of
from harness import ANY_LOSS, pare, pare_json, refused, run_stock
from small_models import Graph, Stored, fb, options

WIDTH = 128
SAMPLES = 1500
UNSEEN = 100


def trained_like(random, outputs, inputs, fall=3):
    """Its singular values fall, as those of trained weights do."""
    rank = min(outputs, inputs)
    sizes = np.exp(-fall * np.arange(rank) / rank)
    matrix = random.normal(size=(outputs, rank)) * sizes @ random.normal(size=(rank, inputs))
    return matrix / matrix.std() * np.sqrt(2 / inputs)


class Case:
    """A model of three layers, whose middle one is pruned."""

    def __init__(self, folder, kind, fall=3):
        g, random = Graph(), np.random.default_rng(0)
        self.shape = [1, WIDTH] if kind == "dense" else [1, 4, 4, WIDTH]
        x = g.input(self.shape)
        if kind == "dense":
            x = g.dense(x, random.normal(size=(WIDTH, WIDTH)) / 8, np.zeros(WIDTH), "RELU")
            middle = trained_like(random, WIDTH, WIDTH, fall)
            x = g.dense(x, middle, random.normal(size=WIDTH), "RELU")
        else:
            first = random.normal(size=(WIDTH, 1, 1, WIDTH)) / 8
            middle = trained_like(random, WIDTH, 9 * WIDTH).reshape(WIDTH, 3, 3, WIDTH)
            for weights, stride in ((first, 1), (middle, 2)):
                settings = options(
                    "Conv2D",
                    strideW=stride,
                    strideH=stride,
                    fusedActivationFunction=fb.ActivationFunctionType.RELU,
                )
                shape = [1, 4 // stride, 4 // stride, WIDTH]
                x = g.op("CONV_2D", [x, weights, random.normal(size=WIDTH)], shape, settings)
            x = g.op("RESHAPE", [x, [4, WIDTH]], [4, WIDTH])
        self.size = middle.size
        x = g.dense(x, random.normal(size=(64, WIDTH)))
        picture = [1, 8 if kind == "dense" else 32, 8, 1]
        self.path = g.save(folder / "m.tflite", g.op("RESHAPE", [x, picture], picture))
        samples = random.normal(size=(SAMPLES + UNSEEN, *self.shape[1:])).astype("float32")
        self.data = folder / "x.npy"
        np.save(self.data, samples[UNSEEN:])
        self.unseen = samples[:UNSEEN]
        self.wanted = self.outputs_of(self.path)

    def outputs_of(self, model):
        return np.concatenate([run_stock(model, [x[None]])[0] for x in self.unseen])

    def error_of(self, model):
        return np.linalg.norm(self.outputs_of(model) - self.wanted) / np.linalg.norm(self.wanted)

    def line(self, out, sparsity=0.75, source=None):
        flags = ["--sparsity", sparsity, "--data", self.data, *ANY_LOSS]
        return ["prune", source or self.path, "-o", out, *flags]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return Case(tmp_path_factory.mktemp("dense"), "dense")


def pruned(model):
    return weights_of(model)[1:-1]


def non_zeros(model):
    return sum(np.count_nonzero(weights) for weights in pruned(model))


@pytest.mark.parametrize("kind", ["dense", "strided convolution"])
def test_factors_lose_less_with_no_more_weights(kind, out, tmp_path):
    case = Case(tmp_path, kind)
    assert pare_json(*case.line(out))["layers"][0]["factor_width"] is None
    whole = case.error_of(out)
    report = pare_json(*case.line(out), "--factor", 0, "--report", tmp_path / "report.html")
    first, second = pruned(out)
    assert report["layers"][0]["factor_width"] == len(first) == second.shape[-1]
    assert first.size + second.size <= case.size
    assert non_zeros(out) == case.size // 4 and report["sparsity"] == 0.75
    assert case.error_of(out) < 0.9 * whole


def test_more_multiplies_buy_wider_factors_and_no_more_weights(case, out):
    pare(*case.line(out), "--factor", 0)
    narrow = case.error_of(out)
    pare(*case.line(out), "--factor", 0.1)
    before, after = (sum(w.size for w in weights_of(model)) for model in (case.path, out))
    assert 1.05 * before < after <= 1.1 * before
    assert non_zeros(out) == case.size // 4
    assert case.error_of(out) < narrow


def test_a_layer_stays_whole_where_factors_do_not_gain(out, tmp_path):
    """Its singular values hardly fall, so factors of half its rank lose much."""
    case = Case(tmp_path, "dense", fall=0)
    pare(*case.line(out, 0.35), "--factor", 0)
    assert len(pruned(out)) == 1


def test_minutes_choose_factors_unless_told_not_to(case, out):
    line = [*case.line(out), "--minutes", 30, "--steps", 0]
    for more, layers in (([], 2), (["--no-factor"], 1), (["--target", "gpu"], 1)):
        pare(*line, *more)
        assert len(pruned(out)) == layers and non_zeros(out) == case.size // 4


def test_both_factors_are_trained_and_keep_their_zeros(case, out, tmp_path):
    np.save(tmp_path / "validation.npy", case.unseen)
    line = [*case.line(out, 0.9), "--factor", 0]
    pare(*line)
    refitted, error, kept = pruned(out), case.error_of(out), non_zeros(out)
    line += ["--validation", tmp_path / "validation.npy", "--steps"]
    assert pare_json(*line, 5, "--rate", 0.2, "--rate-schedule", "constant")["kept_step"] == 0
    assert case.error_of(out) == pytest.approx(error, rel=1e-3)
    assert pare_json(*line, 400)["kept_step"] > 0
    assert all((new != old).any() for new, old in zip(pruned(out), refitted, strict=True))
    assert non_zeros(out) == kept and case.error_of(out) < error


def test_factors_take_blocks(case, out):
    pare(*case.line(out), "--factor", 0, "--block", "4x1")
    assert len(pruned(out)) == 2 and 0 <= case.size // 4 - non_zeros(out) < 8
    for weights in pruned(out):
        kept = (weights != 0).reshape(-1, 4, weights.shape[1])
        assert (kept.all(1) == kept.any(1)).all()


@pytest.mark.parametrize("sparsity", [0.03, 0.2])
def test_a_pruned_layer_keeps_its_zeros_and_stays_whole(case, out, tmp_path, sparsity):
    first = tmp_path / "first.tflite"
    pare(*case.line(first, sparsity))
    pare(*case.line(out, source=first), "--factor", 0)
    (before,), (after,) = pruned(first), pruned(out)
    assert not after[before == 0].any()


def test_factors_of_a_float16_layer_are_float16(case, out, tmp_path):
    half = tmp_path / "half.tflite"
    pare("quantize", case.path, "-o", half, "--type", "float16", *ANY_LOSS)
    pare(*case.line(out, source=half), "--factor", 0)
    stored = Stored(out)
    matrices = [t for t in stored.tensors if stored.model.buffers[t.buffer].data is not None]
    assert [t.type for t in matrices if len(t.shape) == 2] == [fb.TensorType.FLOAT16] * 4
    assert non_zeros(out) == case.size // 4


def test_factors_do_not_take_over_ranges_from_training(case, out, tmp_path):
    g = Graph()
    g.model = Stored(case.path).model
    g.graph = g.model.subgraphs[0]
    middle = g.graph.operators[1]
    for index in middle.inputs[1], middle.outputs[0]:
        recorded = g.graph.tensors[index].quantization = fb.QuantizationParametersT()
        recorded.min, recorded.max = [-1], [6]
    source = g.save(tmp_path / "ranged.tflite", *g.graph.outputs)
    pare(*case.line(out, source=source), "--factor", 0)
    ranged = [t for t in Stored(out).tensors if t.quantization and t.quantization.max is not None]
    assert [list(t.shape) for t in ranged] == [[1, WIDTH]]


def test_factors_can_be_quantized(case, out, tmp_path):
    quantized = tmp_path / "quantized.tflite"
    pare(*case.line(out), "--factor", 0)
    ends = ["--input-type", "float", "--output-type", "float"]
    pare("quantize", out, "-o", quantized, "--type", "int8", "--data", case.data, *ends, *ANY_LOSS)
    assert case.error_of(quantized) < 1.05 * case.error_of(out)


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--no-factor"], "exclude each other"),
        (["--structured"], "--structured"),
        (["--save-weights", "w.npz"], "no way back"),
        (["--target", "hexagon"], "no other pattern"),
        (["--steps", 5, "--schedule", "constant"], "schedule"),
    ],
)
def test_what_cannot_be_factored_is_refused(case, out, flags, cause):
    assert cause in refused(*case.line(out), "--factor", 0, *flags)
    assert "--factor needs samples" in refused(
        "prune", case.path, "-o", out, "--sparsity", 0.5, "--factor", 0
    )
