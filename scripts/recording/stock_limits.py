"""Graphs at the limits of stock LiteRT's kernels: many axes, int64, dynamic sizes, odd scales."""

from typing import Any

import numpy as np
import tensorflow as tf

from recording.differential import Case, uniform

RANDOM = np.random.default_rng(0)
WEIGHTS = uniform(RANDOM, [2, 3])
FILTER = uniform(RANDOM, [3, 3, 2, 2])


def many_axes(x: Any) -> list[Any]:
    """The ops with a limit on ranks that random chains seldom reach it with."""
    rank = len(x.shape)
    alternate = tf.reduce_max(x, [1, 2, 5], keepdims=True)
    return [
        tf.reduce_mean(x, list(range(0, rank, 2))),
        tf.reduce_sum(x, list(range(rank))),
        x * alternate,
        tf.where(x > alternate / 2, x, alternate / 2),
        tf.maximum(x, 0.25),
        tf.nn.softmax(x),
        x @ WEIGHTS,
        tf.concat([x, tf.tanh(x)], 2),
        tf.pad(x, [[0, 0]] * (rank - 1) + [[1, 0]]),
        tf.transpose(x, [2, 0, 1, *reversed(range(3, rank))]),
        tf.expand_dims(tf.reduce_min(x, 1), 4),
        *tf.split(x, 2, 3),
    ]


def wide_integers(a: Any, b: Any) -> list[Any]:
    ids = [0, 2, -1, 2, 0, 3, 3, 0]
    return [
        a // b,
        a // 3_600_000,
        tf.truncatediv(a, b),
        tf.math.squared_difference(a // 2**33, b // 2**33),
        (b % 1000) ** 5,
        (a % 3 - 1) ** (b % 1000),
        (a % 7) ** (b % 20),
        tf.argmax(a),
        tf.argmin(a),
        tf.unstack(a)[1],
        tf.math.unsorted_segment_sum(b, ids, 5),
        tf.math.unsorted_segment_max(a, ids, 5),
        tf.math.unsorted_segment_min(a, ids, 5),
        tf.math.unsorted_segment_prod(b % 10**6, ids, 5),
        tf.argmax(tf.cast(a, tf.float32)) // 2,
    ]


def u_net(x: Any) -> Any:
    levels = [x]
    for _ in range(3):
        levels.append(tf.nn.max_pool2d(tf.nn.conv2d(levels[-1], FILTER, 1, "SAME"), 2, 2, "VALID"))
    y = levels.pop()
    for skipped in reversed(levels):
        y = tf.image.resize(y, 2 * tf.shape(y)[1:3], "nearest")
        y = tf.concat([y, skipped], 3)[..., 1:3]
    return y


def long_strides(x: Any) -> list[Any]:
    """Some windows end before the input does."""
    return [
        convolve(x, FILTER[:height, :width], [1, stride, stride, 1], "SAME")
        for convolve in (tf.nn.conv2d, tf.nn.depthwise_conv2d)
        for height, width, stride in ((1, 3, 2), (3, 1, 3), (2, 2, 3), (3, 3, 4))
    ]


def comparisons(x: Any, y: Any, magnitude: float) -> list[Any]:
    """As shares of true answers, so that a few ties do not show."""
    answers = [
        x > y,
        y <= 0.3 * magnitude,
        tf.less(-0.2 * magnitude, x),
        tf.nn.relu(x) >= 1e-6 * magnitude,
        tf.equal(tf.nn.relu(y), 0),
        tf.math.is_finite(x),
    ]
    return [tf.reduce_mean(tf.cast(answer, tf.float32), 1) for answer in answers]


def cases() -> dict[str, Case]:
    a = [2**63 - 1, 2**63 - 2, -(2**63), -(2**63) + 1, 1_700_000_000_123, -5, 2**40, 2**62 + 3]
    b = [1, -3, 7, 2**35 + 1, 86_400_000, 2**50, -(2**20), 3]
    seven = uniform(RANDOM, [2] * 7)
    made = {
        "rank_7": Case(many_axes, [seven], quantizes=True),
        "rank_8": Case(lambda x: many_axes(tf.stack([x, -0.8 * x])), [seven], quantizes=True),
        "rank_7_dynamic": Case(many_axes, [seven], dynamic=[0, 2]),
        "int64": Case(wide_integers, [np.array(a), np.array(b)]),
        "u_net": Case(u_net, [uniform(RANDOM, [1, 8, 24, 2])], dynamic=[0, 1, 2]),
        "valid_convolution": Case(
            lambda x: tf.nn.conv2d(x, FILTER, 1, "VALID"),
            [uniform(RANDOM, [1, 5, 6, 2])],
            dynamic=[1, 2],
        ),
        "thirds": Case(
            lambda x: tf.reshape(x, [-1, 3]) * 2, [uniform(RANDOM, [1, 12])], dynamic=[1]
        ),
    }
    for magnitude in (1e-5, 0.02, 127.5, 1e5):
        x, y = uniform(RANDOM, [2, 2, 256]) * np.float32(magnitude)
        made[f"comparisons_of_{magnitude:g}"] = Case(
            lambda x, y, size=magnitude: comparisons(x, y, size), [x, y / 2], quantizes=True
        )
    made["short_output"] = Case(
        lambda x: tf.nn.conv2d_transpose(x, FILTER, [1, 2, 1, 2], 3, "SAME"),
        [uniform(np.random.default_rng(0), [1, 1, 1, 2])],
    )
    image = uniform(RANDOM, [1, 12, 24, 2])
    made["long_strides"] = Case(long_strides, [image], quantizes=True)
    made["long_strides_dynamic"] = Case(long_strides, [image], dynamic=[0, 1, 2])
    return made
