"""Live Keras models. It needs TensorFlow."""

import numpy as np
import pare
import pytest
from harness import assert_close, stock
from recorded_models import call_stock

keras = pytest.importorskip("keras")
X = np.random.default_rng(0).normal(size=(40, 6)).astype("f4")


class Squared(keras.Model):
    def __init__(self):
        super().__init__()
        self.layer = keras.layers.Dense(3)

    def call(self, x):
        return self.layer(x) ** 2


def plain():
    return keras.Sequential(
        [keras.Input([6]), keras.layers.Dense(8, "relu"), keras.layers.Dense(3)]
    )


def with_lambda():
    return keras.Sequential([keras.Input([6]), keras.layers.Lambda(lambda x: x * x + 1)])


@pytest.mark.parametrize("make", [plain, with_lambda, Squared])
def test_a_live_model_is_converted_and_quantized(make, tmp_path):
    model, out = make(), tmp_path / "out.tflite"
    expected = model(X).numpy()
    pare.convert(model, out)
    assert_close(call_stock(stock(out), [X]), [expected])
    ends = {"input_type": "float", "output_type": "float"}
    dataset = ([keras.ops.convert_to_tensor(row[None])] for row in X)
    pare.quantize(model, out, type="int8", representative_dataset=dataset, **ends)
    assert np.linalg.norm(call_stock(stock(out), [X])[0] - expected) < 0.1 * np.linalg.norm(
        expected
    )


@pytest.mark.parametrize("is_exported", [False, True])
def test_lists_follow_the_order_of_a_live_model(is_exported, tmp_path):
    sizes = {"zeta": 100, "alpha": 1, "mid": 10}
    inputs = [keras.Input([6], name=name) for name in sizes]
    last = keras.layers.Lambda(lambda x: x + 1) if is_exported else keras.layers.ReLU()
    model = keras.Model(inputs, last(keras.layers.Add()(inputs)))
    dataset = [[row[None] * size for size in sizes.values()] for row in X]
    pare.quantize(model, tmp_path / "m.tflite", type="int8", representative_dataset=dataset)
    details = stock(tmp_path / "m.tflite").get_signature_runner().get_input_details()
    assert sorted(details, key=lambda name: details[name]["quantization"]) == [
        "alpha",
        "mid",
        "zeta",
    ]
