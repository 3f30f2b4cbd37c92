"""Seeded chains of TensorFlow ops, on tensors of any rank and of very small and large values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from recording.differential import Case, uniform

Random = np.random.Generator
# Draws its constants and attributes from the generator, so the same seed gives the same op.
Step = Callable[[Random, Any], Any]

MOST_VALUES = 400
# The greatest magnitudes that tensors are scaled to. 8-bit kernels have limits at both ends.
MAGNITUDES = (1e-3, 1, 1, 4, 500)
# The output may move this much when each step is rounded to 8 bits.
MOST_ROUNDING_ERROR = 0.02


def any_axis(random: Random, x: Any) -> int:
    return int(random.integers(len(x.shape)))


def some_axes(random: Random, x: Any) -> list[int]:
    return [int(axis) for axis in random.permutation(len(x.shape))[: random.integers(1, 4)]]


def regrouped(random: Random, x: Any, rank: int) -> Any:
    shape, left = [1] * rank, math.prod(x.shape)
    for factor in range(2, left + 1):
        while left % factor == 0:
            shape[random.integers(rank)] *= factor
            left //= factor
    return tf.reshape(x, shape)


def image(random: Random, x: Any) -> Any:
    return x if len(x.shape) == 4 else regrouped(random, x, 4)


def other(random: Random, x: Any) -> Any:
    """Values like those of x, in a shape that broadcasts with it."""
    if random.random() < 0.5:
        return 0.7 * tf.reverse(x, [any_axis(random, x)])
    return tf.reduce_max(x, some_axes(random, x), keepdims=True) * 0.3


def convolution(random: Random, x: Any) -> Any:
    x = image(random, x)
    side, stride = int(random.integers(1, 4)), int(random.integers(1, 3))
    if random.random() < 0.5:
        weights = uniform(random, [side, side, x.shape[3], 1])
        return tf.nn.depthwise_conv2d(x, weights, [1, stride, stride, 1], "SAME")
    return tf.nn.conv2d(x, uniform(random, [side, side, x.shape[3], 4]), stride, "SAME")


def split_and_swap(random: Random, x: Any) -> Any:
    axis = any_axis(random, x)
    return tf.concat(tf.split(x, 2, axis)[::-1], axis)


def padded(random: Random, x: Any) -> Any:
    axis = any_axis(random, x)
    return tf.pad(x, [[int(i == axis), 0] for i in range(len(x.shape))])


def larger(random: Random, x: Any) -> Any:
    """A comparison whose ties do not show in the result, though its mistakes do."""
    y = other(random, x)
    comparison = (tf.greater, tf.greater_equal)[random.integers(2)]
    return tf.where(comparison(x, y), x, y)


def unary(function: Callable[[Any], Any]) -> Step:
    return lambda _, x: function(x)


def binary(function: Callable[[Any, Any], Any]) -> Step:
    return lambda random, x: function(x, other(random, x))


def reduction(function: Callable[..., Any]) -> Step:
    return lambda random, x: function(x, some_axes(random, x), keepdims=random.random() < 0.7)


# Steps whose 8-bit results have a range of this width, whatever their values.
FIXED_WIDTHS = {unary(tf.tanh): 2, unary(tf.sigmoid): 1, unary(tf.nn.softmax): 1}
STEPS: list[Step] = [
    *FIXED_WIDTHS,
    convolution,
    convolution,
    split_and_swap,
    padded,
    larger,
    larger,
    lambda random, x: regrouped(random, x, int(random.integers(1, 9))),
    lambda random, x: tf.transpose(x, random.permutation(len(x.shape))),
    lambda random, x: tf.concat([x, 0.5 * x], any_axis(random, x)),
    lambda random, x: tf.gather(x, [1, 0, 1], axis=any_axis(random, x)),
    lambda random, x: tf.nn.relu(x @ uniform(random, [x.shape[-1], 5])),
    lambda random, x: tf.nn.max_pool2d(image(random, x), 2, 1, "SAME"),
    lambda random, x: tf.nn.avg_pool2d(image(random, x), 3, 2, "SAME"),
    lambda _, x: tf.matmul(x, x, transpose_b=True),
    lambda _, x: x[..., ::-1],
    *map(binary, (tf.add, tf.subtract, tf.multiply, tf.minimum, tf.math.squared_difference)),
    *map(reduction, (tf.reduce_sum, tf.reduce_mean, tf.reduce_min, tf.reduce_logsumexp)),
    *map(unary, (tf.abs, tf.nn.elu, tf.nn.gelu, tf.nn.leaky_relu)),
    *map(unary, (tf.nn.relu6, tf.negative, lambda x: tf.sqrt(tf.abs(x)))),
]


def run(chain: list[tuple[Step, int, float]], x: Any, noise: Random | None = None) -> Any:
    """With `noise`, each result errs as much as it would in 8 bits."""
    for step, seed, gain in chain:
        x = step(np.random.default_rng(seed), x)
        if noise:
            width = FIXED_WIDTHS.get(step, max(np.max(x), 0) - min(np.min(x), 0))
            x += uniform(noise, x.shape) * np.float32(width / 255)
        x = x if gain == 1 else x * gain
    return x


def case(seed: int) -> Case:
    random = np.random.default_rng(seed)
    values = regrouped(random, uniform(random, [192]), int(random.integers(2, 8)))
    values = values.numpy() * np.float32(random.choice(MAGNITUDES))
    chain: list[tuple[Step, int, float]] = []
    length = random.integers(4, 9)
    while len(chain) < length:
        step, step_seed = STEPS[random.integers(len(STEPS))], int(random.integers(1 << 30))
        trial = [*chain, (step, step_seed, 1.0)]
        try:
            exact = run(trial, tf.constant(values)).numpy()
        except (tf.errors.OpError, ValueError):  # the op does not suit this shape
            continue
        if not 24 <= exact.size <= MOST_VALUES or not 1e-8 < exact.std() < np.inf:
            continue
        error = run(trial, tf.constant(values), random).numpy() - exact
        if np.linalg.norm(error) > MOST_ROUNDING_ERROR * np.linalg.norm(exact):
            continue
        gain = random.choice(MAGNITUDES) / np.abs(exact).max() if random.random() < 0.5 else 1
        chain.append((step, step_seed, float(gain)))
    return Case(lambda x: run(chain, x), [values], quantizes=True)
