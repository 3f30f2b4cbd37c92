"""Graphs that spell something in many nodes, with the few ops that they should become."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from recording.recorder import Maker, case, v1


def conv(m: Maker, x: Any, channels: int = 4, padding: str = "SAME", stride: int = 1) -> Any:
    return tf.nn.conv2d(x, m.weights(3, 3, x.shape[-1], channels), stride, padding)


def statistics(m: Maker, channels: int = 4) -> list[Any]:
    """Gain, offset, mean and variance."""
    return [m.weights(channels) for _ in range(3)] + [m.weights(channels, low=0.1)]


@case("CONV_2D DEPTHWISE_CONV_2D")
def batch_norm(m: Maker) -> Any:
    x = conv(m, m.input(1, 6, 6, 3))
    x = tf.nn.relu6(v1.nn.fused_batch_norm(x, *statistics(m), is_training=False)[0])
    x = tf.nn.depthwise_conv2d(x, m.weights(3, 3, 4, 1), [1, 1, 1, 1], "SAME")
    gain, offset, mean, variance = statistics(m)
    return tf.nn.relu(tf.nn.batch_normalization(x, mean, variance, offset, gain, 1e-3))


@case("FULLY_CONNECTED")
def affine_dense(m: Maker) -> Any:
    x = (m.input(2, 5) - 0.5) / 3
    return tf.maximum((x @ (m.weights(5, 3) * tf.round(m.weights(5, 3))) + 1) * 2, 0)


@case("CONV_2D")
def dilated(m: Maker) -> Any:
    y = tf.nn.atrous_conv2d(m.input(1, 9, 8, 3), m.weights(3, 3, 3, 4), 2, "SAME")
    return tf.nn.relu(y * m.weights(4) + m.weights(4))


@case("RESHAPE PAD CONV_2D RESHAPE")
def causal_1d(m: Maker) -> Any:
    x = tf.space_to_batch(m.input(1, 10, 3), [4], [[8, 2]])
    y = tf.batch_to_space(tf.nn.conv1d(x, m.weights(3, 3, 4), 1, "VALID"), [4], [[0, 2]])
    return tf.nn.relu(y + m.weights(4))


@case("CONV_2D")
def padded(m: Maker) -> Any:
    return conv(m, tf.pad(m.input(1, 8, 8, 3), [[0, 0], [0, 1], [0, 1], [0, 0]]), 4, "VALID", 2)


@case("PRELU PRELU LEAKY_RELU LEAKY_RELU")
def rectifiers(m: Maker) -> Any:
    x = m.input(1, 3, 3, 4)
    x = tf.nn.relu(x) + m.weights(4) * (x - tf.abs(x)) * 0.5
    x = tf.nn.relu(x) + -m.weights(3, 3, 4) * tf.nn.relu(-x)
    x = tf.maximum(0.2 * x, x)
    return tf.nn.relu(x) - 0.3 * tf.nn.relu(-x)


@case("HARD_SWISH HARD_SWISH GELU GELU GELU L2_NORMALIZATION")
def gates(m: Maker) -> Any:
    x = m.input(3, 8, low=-4, high=4)
    x = x * tf.nn.relu6(x + 3) * (1 / 6)
    x = tf.nn.relu6(3 + x) / 6 * x
    x = tf.nn.gelu(tf.nn.gelu(x), approximate=True)
    x = x * 0.5 * tf.math.erfc(-x / math.sqrt(2))
    return tf.math.l2_normalize(x, -1)


@case("FULLY_CONNECTED")
def dropout(m: Maker) -> Any:
    keep = v1.placeholder_with_default(1.0, [], name="keep_prob")
    x = v1.nn.dropout(m.input(2, 5), keep_prob=keep)
    return x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x))) @ m.weights(5, 3)


@case("TRANSPOSE CONV_2D CONV_2D ADD PAD CONCATENATION MEAN")
def channels_first(m: Maker) -> Any:
    def layer(x: Any) -> Any:  # TensorFlow has no channels-first kernel on the CPU
        y = tf.transpose(conv(m, tf.transpose(x, [0, 2, 3, 1])), [0, 3, 1, 2])
        return tf.nn.relu(y * m.weights(4, 1, 1) + m.weights(1, 4, 1, 1))

    first = layer(m.input(1, 3, 6, 5))
    joined = tf.pad(first + layer(first), np.array([[0, 0], [0, 0], [1, 0], [0, 2]], np.int32))
    return tf.reduce_mean(tf.concat([joined, joined], 1), [2, 3])
