"""Files that TensorFlow's converter quantized to 16x8, or with fused integer LSTMs."""

import functools
import pathlib
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from recording.recorder import CASES, Entry, Maker, save_values


def convolutional() -> Any:
    image = keras.Input((10, 10, 3), 1)
    skip = layers.Conv2D(8, 3, 2, "same", activation="relu")(image)
    x = layers.LeakyReLU()(layers.SeparableConv2D(8, 3, padding="same")(skip))
    gate = layers.Dense(8, "sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))
    x = layers.Conv2DTranspose(4, 3, 2, "same", activation="tanh")(x * gate + skip)
    return keras.Model(image, layers.Flatten()(layers.MaxPool2D()(x)))


def attending() -> Any:
    tokens = keras.Input((6, 8), 1)
    x = tokens + layers.MultiHeadAttention(2, 4)(tokens, tokens)
    # What Keras's own normalization becomes in 16 bits does not run in stock.
    x -= tf.reduce_mean(x, -1, keepdims=True)
    x *= tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-3)
    return keras.Model(tokens, layers.Dense(8, "relu")(x))


def recurrent() -> Any:
    cells = [layers.LSTM(width, return_sequences=True) for width in (8, 6)]
    return keras.Sequential([keras.Input((20, 4), 2), *cells])


def quantized(build: Callable[[], Any], is_16x8: bool, tolerance: float) -> Entry:
    """Outputs are those of TensorFlow's reference kernels."""
    keras.utils.set_random_seed(1)
    model, m = build(), Maker(build.__name__)
    for weights in model.weights:
        if "bias" in weights.name:
            weights.assign(m.values(*weights.shape) / 4)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[m.values(*model.input_shape)] for _ in range(8)]
    if is_16x8:
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
            tf.lite.OpsSet.TFLITE_BUILTINS,
        ]
    pathlib.Path("model.tflite").write_bytes(converter.convert())
    reference = tf.lite.experimental.OpResolverType.BUILTIN_REF
    interpreter = tf.lite.Interpreter("model.tflite", experimental_op_resolver_type=reference)
    interpreter.allocate_tensors()
    x = m.values(*model.input_shape)
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    save_values([x], [interpreter.get_tensor(interpreter.get_output_details()[0]["index"])])
    return {"model": "model.tflite", "flags": [], "tolerance": tolerance}


CASES["tflite_16x8_cnn"] = functools.partial(quantized, convolutional, True, 2e-4)
CASES["tflite_16x8_attention"] = functools.partial(quantized, attending, True, 2e-4)
CASES["tflite_int8_cells"] = functools.partial(quantized, recurrent, False, 2e-5)
