"""pare quantize: accuracy, constraints and budgets, judged in stock LiteRT."""

import gzip

import numpy as np
import pytest
from harness import FASHION, FASHION_DATA, pare, refused, stock
from quantized import quantize, real_outputs, stock_error
from small_models import Graph, Stored, options

RANDOM = np.random.default_rng(0)
WIDTH = 32
# Correlated, as real activations are; that is what lets rounding errors cancel.
MIXING = RANDOM.normal(size=(6, WIDTH))
SAMPLES, UNSEEN = np.split((RANDOM.normal(size=(2800, 6)) @ MIXING + 1).astype("float32"), [2600])
TRAINING = ("--data", FASHION_DATA / "train-images-idx3-ubyte.gz", "--range=0,1")


def normal(*shape):
    return RANDOM.normal(size=shape)


def two_layers(folder, first=None, second=None, bias=None, activation="RELU"):
    g = Graph()
    first = normal(WIDTH, WIDTH) if first is None else first
    hidden = g.dense(g.input([1, WIDTH]), first, bias, activation, name="hidden")
    second = normal(10, len(first)) if second is None else second
    return g.save(folder / "model.tflite", g.dense(hidden, second, name="scores"))


def error_of(original, scheme, *flags):
    model, report = quantize(original, scheme, *flags, samples=SAMPLES)
    return stock_error(model, original, UNSEEN), report


@pytest.fixture(scope="module")
def fashion(tmp_path_factory):
    model = tmp_path_factory.mktemp("fashion") / "fashion.tflite"
    pare("convert", FASHION / "model.ckpt.meta", "-o", model)
    with gzip.open(FASHION_DATA / "t10k-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + 1000 * 784), np.uint8, offset=16).reshape(-1, 784)
    expected = real_outputs(model, images / 255)[0].argmax(-1)
    return model, lambda other: np.mean(real_outputs(other, images / 255)[0].argmax(-1) == expected)


@pytest.mark.parametrize("scheme", ["uint8", "int8", "float16", "dynamic"])
def test_a_trained_classifier_keeps_its_answers(scheme, fashion):
    original, agreement = fashion
    model, report = quantize(original, scheme, *TRAINING, "--samples=128")
    assert agreement(model) > 0.98
    assert report["agreement"] == pytest.approx(agreement(model), abs=0.015)
    assert model.stat().st_size < original.stat().st_size * (0.6 if scheme == "float16" else 0.45)
    errors = [layer["own_error"] for layer in report["layers"]]
    assert errors == sorted(errors, reverse=True) and errors[-1] > 0
    if scheme == "uint8":
        assert Stored(model).types() == {"uint8", "int32"}
        assert all(len(w.quantization.scale) == 1 for _, w, _ in Stored(model).operands("CONV_2D"))
        assert report["inputs"][0]["scale"] == pytest.approx(1 / 255)


@pytest.mark.parametrize("input_type", ["float32", "uint8", "int8"])
@pytest.mark.parametrize("output_type", ["float32", "uint8", "int8"])
def test_input_and_output_types(input_type, output_type, tmp_path):
    original = two_layers(tmp_path)
    flags = ("--input-type", input_type, "--output-type", output_type)
    model, _ = quantize(original, "int8", *flags, samples=SAMPLES)
    ends = stock(model).get_input_details() + stock(model).get_output_details()
    found = [(end["name"], end["dtype"].__name__) for end in ends]
    assert found == [("x", input_type), ("scores", output_type)]
    assert stock_error(model, original, UNSEEN) < 0.03


def test_int8_scales_and_bias_scales(tmp_path):
    for flags, count in (((), WIDTH), (("--per-tensor",), 1)):
        model, _ = quantize(two_layers(tmp_path), "int8", *flags, samples=SAMPLES)
        x, weights, bias = (t.quantization for t in Stored(model).operands("FULLY_CONNECTED")[0])
        assert len(weights.scale) == count and not weights.zeroPoint.any()
        np.testing.assert_allclose(bias.scale, x.scale * weights.scale, rtol=1e-6)


def test_refining_beats_plain_rounding(tmp_path):
    weights = normal(WIDTH, WIDTH)
    weights[0, :2] = 40, -40  # makes the per-tensor grid coarse
    original = two_layers(tmp_path, weights, normal(10, WIDTH) * (np.arange(WIDTH) > 0))
    flags = ("--equalize=off", "--range-search=off")
    assert error_of(original, "uint8", *flags)[0] < 0.8 * error_of(original, "uint8", "--plain")[0]


def test_dead_channels_do_not_take_up_the_grid(tmp_path):
    second = normal(10, WIDTH)
    second[:, 3] *= 1e4
    original = two_layers(tmp_path, second=second, bias=-1e9 * (np.arange(WIDTH) == 3))
    error, report = error_of(original, "uint8")
    assert error < 0.03 and report["dead_channels"] == 1
    assert error_of(original, "uint8", "--plain", "--max-drop=100")[0] > 0.5


def test_a_large_bias_on_tiny_weights_does_not_overflow(tmp_path):
    first = normal(WIDTH, WIDTH)
    first[0] *= 1e-12
    first[1] = 0
    assert (
        error_of(two_layers(tmp_path, first, bias=np.full(WIDTH, 30.0)), "int8", "--plain")[0]
        < 0.03
    )


def test_equalization_is_used_where_it_helps(tmp_path):
    sizes = np.geomspace(1, 100, WIDTH)
    original = two_layers(
        tmp_path, normal(WIDTH, WIDTH) / sizes[:, None], normal(10, WIDTH) * sizes
    )
    error, report = error_of(original, "uint8")
    assert report["equalized_pairs"] == 1
    assert error < 0.7 * error_of(original, "uint8", "--equalize=off")[0]


def test_range_search_clips_rare_outliers(tmp_path):
    original = two_layers(tmp_path, normal(512, WIDTH))

    def hidden_scale(use):
        model, _ = quantize(
            original, "uint8", "--equalize=off", "--range-search", use, samples=SAMPLES
        )
        return Stored(model).operands("FULLY_CONNECTED")[1][0].quantization.scale[0]

    assert hidden_scale("on") < hidden_scale("off")


@pytest.mark.parametrize(
    ("scheme", "steps"), [("uint8", 0), ("uint8", 10), ("int8", 0), ("int8", 10), ("dynamic", 0)]
)
def test_pruned_zeros_stay_exact_and_sparse(scheme, steps, tmp_path):
    kept = RANDOM.random((512, WIDTH)) < 0.15
    original = two_layers(tmp_path, (normal(512, WIDTH) + 1) * kept)
    model, _ = quantize(original, scheme, "--steps", steps, samples=SAMPLES)
    assert "DENSIFY" in Stored(model).ops or scheme == "dynamic"
    assert stock_error(model, original, UNSEEN) < 0.03
    pare("densify", model, "-o", tmp_path / "dense.tflite")
    dense = Stored(tmp_path / "dense.tflite")
    weights = dense.operands("FULLY_CONNECTED")[0][1]
    assert (dense.values(weights)[~kept] == weights.quantization.zeroPoint[0]).all()


def test_fine_tuning_mends_a_model_and_never_harms_one(tmp_path):
    first = normal(WIDTH, WIDTH)
    second = normal(10, WIDTH)
    second[:, 3] = 0
    second[0, 3] = 60
    original = two_layers(tmp_path, first, second, bias=-1e3 * (np.arange(WIDTH) == 3))
    plain, _ = error_of(original, "uint8", "--plain")
    tuned, report = error_of(original, "uint8", "--plain", "--steps=200", "--rate=0.005")
    assert report["fine_tuning"]["kept"] and tuned < 0.9 * plain
    wild, report = error_of(original, "uint8", "--plain", "--steps=3", "--rate=0.5")
    assert not report["fine_tuning"]["kept"] and wild == pytest.approx(plain, rel=0.02)


def test_trained_ranges_need_no_data_and_samples_fill_gaps(tmp_path):
    steps = RANDOM.integers(-99, 156, (WIDTH, WIDTH))

    def trained(with_last_range):
        g = Graph()

        def fake(x, low, high):
            settings = options("FakeQuant", min=low, max=high, numBits=8)
            return g.op("FAKE_QUANT", [x], g.graph.tensors[x].shape, settings)

        weights = g.constant(steps / 512, trained_range=(-99 / 512, 155 / 512))
        hidden = fake(g.dense(fake(g.input([1, WIDTH]), -12.8, 12.7), weights), -10.0, 15.5)
        scores = g.dense(hidden, (252 * np.eye(WIDTH) + 3) / 255, name="scores")
        return g.save(tmp_path / "m.tflite", fake(scores, -10, 15.5) if with_last_range else scores)

    def check(model):
        stored = Stored(model)
        (_, weights, _), (hidden, _, _) = stored.operands("FULLY_CONNECTED")
        assert stored.ops == ["FULLY_CONNECTED"] * 2
        np.testing.assert_array_equal(stored.values(weights), steps + 100)
        assert hidden.quantization.scale[0] == pytest.approx(0.1)
        assert hidden.quantization.zeroPoint[0] == 100
        assert stock_error(model, tmp_path / "m.tflite", UNSEEN.clip(-12, 12)) < 0.02

    check(quantize(trained(True), "uint8")[0])
    message = refused("quantize", trained(False), "-o", tmp_path / "no.tflite", "--type=uint8")
    assert "scores" in message and "--data" in message
    check(quantize(trained(False), "uint8", samples=SAMPLES)[0])


def test_an_op_with_no_8_bit_form_is_named_or_left_in_float(tmp_path):
    g = Graph()
    hidden = g.dense(g.input([1, WIDTH]), normal(WIDTH, WIDTH) / 50)
    wave = g.op("SIN", [hidden], [1, WIDTH], name="wave")
    original = g.save(tmp_path / "model.tflite", g.dense(wave, normal(10, WIDTH)))
    message = refused("quantize", original, "-o", tmp_path / "no.tflite", "--type=uint8")
    assert "SIN 'wave'" in message and "--allow-float" in message
    error, report = error_of(original, "uint8", "--allow-float")
    assert error < 0.03 and [node["name"] for node in report["exceptions"]] == ["wave"]


def test_skip(tmp_path):
    original = two_layers(tmp_path)
    model, _ = quantize(original, "uint8", "--skip", "hid*", samples=SAMPLES)
    stored = Stored(model)
    types = [stored.values(w).dtype for _, w, _ in stored.operands("FULLY_CONNECTED")]
    assert types == ["float32", "uint8"] and stock_error(model, original, UNSEEN) < 0.03
    command = ("quantize", original, "-o", tmp_path / "no.tflite", "--type=dynamic")
    assert "hidden" in refused(*command, "--skip", "hiden")


def test_max_drop_fails_or_leaves_the_worst_layer_in_float(tmp_path):
    # One channel is huge and nothing reads it, so 8 bits lose all the others.
    unread = np.arange(WIDTH) == 0
    g = Graph()
    x = g.dense(g.input([1, WIDTH]), normal(WIDTH, WIDTH), name="harmless")
    x = g.dense(x, normal(WIDTH, WIDTH) * np.where(unread, 1e3, 1)[:, None], name="maker")
    x = g.dense(x, normal(WIDTH, WIDTH) * ~unread, name="reader")
    original = g.save(tmp_path / "model.tflite", g.dense(x, normal(10, WIDTH), name="last"))
    flags = ("--max-drop=5", "--equalize=off")
    model, report = quantize(original, "int8", *flags, samples=SAMPLES, code=1)
    assert not model.exists() and report["agreement"] < 0.95
    model, report = quantize(original, "int8", *flags, "--allow-float", samples=SAMPLES)
    assert {node["name"] for node in report["exceptions"]} - {"last"} == {"maker", "reader"}
    assert stock_error(model, original, UNSEEN) < 0.05


def test_a_concatenation_of_boxes_and_scores_fails_and_is_named(tmp_path):
    for size, warns in ((100.0, True), (0.1, False)):
        g = Graph()
        x = g.input([1, WIDTH])
        boxes = g.op("MUL", [x, np.array(size)], [1, WIDTH], options("Mul"), name="boxes")
        parts = [boxes, g.op("LOGISTIC", [x], [1, WIDTH], name="scores")]
        both = g.op("CONCATENATION", parts, [2, WIDTH], options("Concatenation"))
        model = g.save(tmp_path / "m.tflite", both)
        _, report = quantize(model, "int8", samples=SAMPLES, code=int(warns))
        assert not warns or report["check"]["outputs"][0]["part"] == "column 1"
        assert any("'boxes'" in text and "'scores'" in text for text in report["warnings"]) == warns


def test_the_same_run_gives_the_same_bytes(tmp_path):
    original = two_layers(tmp_path)
    runs = [
        quantize(original, "uint8", "--threads=3", samples=SAMPLES)[0].read_bytes() for _ in "ab"
    ]
    assert runs[0] == runs[1]


def test_refusals(tmp_path):
    command = ("quantize", two_layers(tmp_path), "-o", tmp_path / "no.tflite")
    assert "--type" in refused(*command)
    assert "--data" in refused(*command, "--type=int8")
    assert "float inputs" in refused(*command, "--type=float16", "--input-type=uint8")
    model, _ = quantize(command[1], "int8", samples=SAMPLES)
    assert "quantized already" in refused("quantize", model, *command[2:], "--type=uint8")
    two_layers(tmp_path, np.full((WIDTH, WIDTH), np.nan))
    assert "NaN" in refused(*command, "--type=float16")
