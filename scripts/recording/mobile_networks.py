"""Narrow, short copies of the networks that are to run wholly on a DSP, with each kind of block.

Each folder has the float file of TensorFlow's converter, and its int8 file.
"""

import functools
import pathlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from recording.pitfalls import detection_op
from recording.recorder import CASES, Entry, Maker, save_values

IMAGE = (1, 32, 32, 3)
Activation = Callable[[Any], Any] | None


def hard_sigmoid(x: Any) -> Any:
    return tf.nn.relu6(x + 3) * (1 / 6)


def hard_swish(x: Any) -> Any:
    return x * hard_sigmoid(x)


def conv(x: Any, width: int, activation: Activation, size: int = 1, stride: int = 1) -> Any:
    return layers.Conv2D(width, size, stride, "same", activation=activation)(x)


def depthwise(x: Any, activation: Activation, size: int, stride: int) -> Any:
    return layers.DepthwiseConv2D(size, stride, "same", activation=activation)(x)


def mobilenet_v3(x: Any) -> Any:
    x = conv(x, 8, hard_swish, 3, 2)
    for size, stride, activation in [(3, 2, tf.nn.relu), (5, 1, hard_swish)]:
        y = conv(x, 24, activation)
        if stride == 2:
            y = layers.ZeroPadding2D(((0, 1), (0, 1)))(y)
            y = layers.DepthwiseConv2D(size, stride, activation=activation)(y)
        else:
            y = depthwise(y, activation, size, stride)
        means = layers.GlobalAveragePooling2D(keepdims=True)(y)
        y = conv(y * conv(conv(means, 8, tf.nn.relu), 24, hard_sigmoid), 8, None)
        x = x + y if stride == 1 else y
    x = layers.GlobalAveragePooling2D(keepdims=True)(conv(x, 32, hard_swish))
    return tf.nn.softmax(layers.Flatten()(conv(conv(x, 32, hard_swish), 10, None)))


def efficientnet_lite(x: Any) -> Any:
    x = conv(depthwise(conv(x, 8, tf.nn.relu6, 3, 2), tf.nn.relu6, 3, 1), 4, None)
    for size, stride in [(3, 2), (3, 1), (5, 2), (5, 1)]:
        y = conv(depthwise(conv(x, 24, tf.nn.relu6), tf.nn.relu6, size, stride), 8, None)
        x = x + y if stride == 1 else y
    x = layers.AveragePooling2D(x.shape[1])(conv(x, 32, tf.nn.relu6))
    return layers.Dense(10, "softmax")(tf.squeeze(x, [1, 2]))


def unet(x: Any) -> Any:
    """Its levels go up in each of the three usual ways."""
    skips = []
    for _ in range(3):
        skips.append(conv(x, 6, tf.nn.relu, 3))
        x = layers.MaxPooling2D()(skips[-1])
    ways = [layers.UpSampling2D(interpolation=kind) for kind in ("nearest", "bilinear")]
    for up in [*ways, layers.Conv2DTranspose(6, 2, 2)]:
        x = conv(layers.Concatenate()([up(x), skips.pop()]), 6, tf.nn.relu, 3)
    return conv(x, 1, tf.sigmoid)


def ssd_mobilenet(x: Any) -> Any:
    x = conv(x, 8, tf.nn.relu6, 3, 2)
    for width in (16, 32):
        x = conv(depthwise(x, tf.nn.relu6, 3, 2), width, tf.nn.relu6)
    levels = [x, conv(conv(x, 8, tf.nn.relu6), 16, tf.nn.relu6, 3, 2)]
    boxes, scores = (
        tf.concat([tf.reshape(conv(level, 3 * size, None), [1, -1, size]) for level in levels], 1)
        for size in (4, 3)
    )
    return boxes, tf.sigmoid(scores)


def record(build: Callable[[Any], Any]) -> Entry:
    m = Maker(build.__name__)
    image = keras.Input(IMAGE[1:], IMAGE[0])
    model = keras.Model(image, build(image))
    for weights in model.weights:
        shape = weights.shape
        inputs = np.prod(shape[: 2 if "depthwise_kernel" in weights.name else -1])
        weights.assign(m.values(*shape) * (np.sqrt(6 / inputs) if len(shape) > 1 else 0.25))

    def call(x: Any) -> Any:
        if build is not ssd_mobilenet:
            return model(x)
        boxes, scores = model(x)
        return detection_op(boxes, scores, m.values(boxes.shape[1], 4, low=0.1, high=0.6))

    function = tf.function(call).get_concrete_function(tf.TensorSpec(IMAGE, name="image"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], model)
    pathlib.Path("model.tflite").write_bytes(converter.convert())
    x = m.values(*IMAGE).round(1)  # so that it packs well
    interpreter = tf.lite.Interpreter("model.tflite")
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    save_values([x], [interpreter.get_tensor(y["index"]) for y in interpreter.get_output_details()])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[x]]
    converter.inference_input_type = tf.int8
    pathlib.Path("int8.tflite").write_bytes(converter.convert())
    return {"model": "model.tflite", "flags": []}


for network in (mobilenet_v3, efficientnet_lite, unet, ssd_mobilenet):
    CASES[f"tflite_{network.__name__}"] = functools.partial(record, network)
