"""Ops on the tensors of a functional model: keras.ops in Keras 3, and TensorFlow's in Keras 2."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from recording.whole_models import KERAS2, KERAS3, keras_case


def of_two(
    k: Any, compute: Callable[[Any, Any], list[Any]], shape: tuple[int, ...] = (3, 4)
) -> Any:
    a, b = k.Input(shape), k.Input(shape)
    return k.Model([a, b], tf.nest.flatten(compute(a, b)))


def weights(*shape: int) -> Any:
    return (np.random.default_rng(0).integers(-4, 5, shape) / 4).astype("f4")


@keras_case(KERAS3)
def elementwise_ops(k: Any) -> Any:
    o = k.ops
    of_one = """negative abs sign square floor ceil round trunc exp exp2 expm1 sin cos tan sinh cosh
        tanh arcsinh erf deg2rad cbrt copy stop_gradient isnan isinf isfinite nan_to_num relu relu6
        sigmoid silu gelu elu softplus leaky_relu"""
    of_positive = "sqrt rsqrt log log2 log10 log1p reciprocal arccosh"
    of_both = """add subtract multiply maximum minimum equal not_equal less less_equal greater
        greater_equal logical_and logical_or logical_xor divide_no_nan arctan2 hypot logaddexp
        heaviside"""

    def compute(a: Any, b: Any) -> list[Any]:
        positive, whole = b * b + 1, o.cast(a * 3, "int32")
        return [
            *(getattr(o, name)(a) for name in of_one.split()),
            *(getattr(o, name)(positive) for name in of_positive.split()),
            *(getattr(o, name)(a, b) for name in of_both.split()),
            o.arcsin(a / 3),
            o.arccos(a / 3),
            o.arctanh(a / 3),
            1 - a,
            2 / positive,
            a**2,
            positive**b,
            a // 0.77,
            a % 0.77,
            whole * 2,
            whole + 0.5,
            whole / 2,
            whole // 2,
            o.round(a / 7, 1),
            o.clip(a, -0.5, 1),
            o.where(a > b, a, 0.5),
            o.logical_not(a > 0),
            a + weights(4),
            (a > 0) * b,
            o.softmax(a, 1),
            o.log_softmax(a),
            o.gelu(a, False),
            o.leaky_relu(a, 0.1),
            k.activations.relu(a, 0.1, 1.0),
        ]

    return of_two(k, compute)


@keras_case("keras3", has_fixed_batch=True)
def arctangent(k: Any) -> Any:
    return of_two(k, lambda a, b: [k.ops.arctan(a + b)])


@keras_case(KERAS3)
def array_ops(k: Any) -> Any:
    o = k.ops

    def compute(a: Any, b: Any) -> list[Any]:
        places = o.argmax(b, -1, keepdims=True)
        return [
            o.reshape(a, (-1, 2, 6)),
            o.transpose(a, (0, 2, 1)),
            o.swapaxes(a, 1, -1),
            o.moveaxis(a, 1, 2),
            o.ravel(a),
            o.expand_dims(a, (1, -1)),
            o.squeeze(a[:, :1], 1),
            o.flip(a, 1),
            o.roll(a, 1, -1),
            o.roll(a, 5),
            o.concatenate([a, b], -1),
            o.stack([a, b], 1),
            o.unstack(a, axis=1),
            o.split(a, 2, -1),
            o.split(a, [1, 3], 2),
            o.tile(a, (1, 2, 1)),
            o.repeat(a, 2, 1),
            o.repeat(a, [1, 0, 2], 1),
            o.pad(a, ((0, 0), (1, 0), (0, 2)), constant_values=3),
            o.pad(a, ((0, 0), (1, 1), (2, 0)), "reflect"),
            o.take(a, np.array([-1, 0]), 2),
            o.take_along_axis(a, places, -1),
            a[:, ::-1, 1:3],
            a[..., 0],
            a[:, None, -1],
            a[:, 1:, ::2],
            o.zeros_like(a),
            o.ones_like(a, "int32"),
            o.full_like(a, 2.0),
            o.tril(a),
            o.triu(a, 1),
            o.one_hot(places, 4),
            o.broadcast_to(o.sum(a, (0, 1)), (2, 4)),
            o.slice(a, [0, 1, 1], [1, 2, 2]),
        ]

    return of_two(k, compute)


@keras_case("keras3")
def reduction_ops(k: Any) -> Any:
    o = k.ops

    def compute(a: Any, b: Any) -> list[Any]:
        return [
            *(
                getattr(o, name)(a, -1)
                for name in [
                    "sum",
                    "prod",
                    "max",
                    "min",
                    "mean",
                    "var",
                    "std",
                    "logsumexp",
                    "argmin",
                    "cumsum",
                ]
            ),
            o.mean(a, (1, 2), True),
            o.sum(a),
            o.any(a > 1, 1),
            o.all(a < 1, 2),
            o.sum(a > 0, 1),
            o.moments(a, [1]),
            o.norm(a, axis=-1),
            o.norm(a, 1, 1),
            o.count_nonzero(o.relu(a), 1),
            o.diff(a),
            o.top_k(a, 2)[0],
            o.sort(a, 1),
            o.argsort(a),
            a @ weights(4, 2),
            a @ o.swapaxes(b, 1, 2),
            a @ weights(4),
            o.dot(a, weights(4, 2)),
            o.inner(a, weights(2, 4)),
            o.outer(a[:, 0], b[:, 1]),
            o.tensordot(a, weights(3, 4, 2)),
            o.tensordot(a, weights(2, 3), ([1], [1])),
            o.einsum("bij,bkj->bik", a, b),
            o.einsum("bij,jk", a, weights(4, 2)),
        ]

    return of_two(k, compute)


@keras_case("keras3")
def network_ops(k: Any) -> Any:
    o = k.ops

    def compute(a: Any, b: Any) -> list[Any]:
        return [
            o.conv(a, weights(2, 2, 4, 3), 2, "same"),
            o.conv_transpose(a, weights(3, 3, 2, 4), 2),
            o.depthwise_conv(a, weights(2, 2, 4, 2)),
            o.separable_conv(a, weights(2, 2, 4, 1), weights(1, 1, 4, 2)),
            o.max_pool(a, 2),
            o.average_pool(a, 3, 1, "same"),
            o.adaptive_max_pool(a, (2, 2)),
            o.adaptive_average_pool(a, (3, 2)),
            o.batch_normalization(a, weights(4), weights(4) + 2, -1, weights(4)),
            o.layer_normalization(a, weights(4), weights(4)),
            o.rms_normalization(a, weights(4)),
            o.normalize(a),
            o.normalize(a, 1, 1),
            o.dot_product_attention(a, b, b, is_causal=True),
            o.dot_product_attention(a, b[:, :, :2], b[:, :, 2:], scale=0.3),
            o.depth_to_space(a, 2),
            o.space_to_depth(a, 2),
            o.image.resize(a, (3, 5)),
            o.image.rgb_to_grayscale(a[..., :3]),
            o.image.extract_patches(a, (2, 3)),
        ]

    return of_two(k, compute, (6, 4, 4))


@keras_case(KERAS2)
def tensorflow_ops(k: Any) -> Any:
    def compute(a: Any, b: Any) -> list[Any]:
        return [
            a + b,
            1 - a,
            a * 0.5,
            a / (b * b + 1),
            -a,
            a**2,
            a // 0.77,
            a > b,
            tf.abs(a),
            tf.exp(a),
            tf.math.squared_difference(a, b),
            tf.nn.relu6(a),
            tf.nn.gelu(a),
            tf.nn.silu(a),
            tf.nn.softmax(a, 1),
            tf.nn.leaky_relu(a, 0.1),
            tf.sigmoid(a),
            tf.clip_by_value(a, -1, 0.5),
            tf.where(a > 0, a, b),
            tf.cast(a, tf.int32),
            tf.identity(a),
            tf.zeros_like(a),
            tf.reduce_mean(a, 1, True),
            tf.reduce_sum(a, [1, 2]),
            tf.reduce_max(a, -1),
            tf.math.reduce_std(a, 1),
            tf.argmax(a, -1),
            tf.cumsum(a, 1, reverse=True),
            tf.norm(a, axis=-1),
            tf.math.l2_normalize(a, -1),
            tf.matmul(a, b, transpose_b=True),
            tf.reshape(a, (tf.shape(a)[0], 2, 6)),
            tf.transpose(a, [0, 2, 1]),
            tf.expand_dims(a, -1),
            tf.squeeze(a[:, :1], 1),
            tf.concat([a, b], 1),
            tf.stack([a, b], -1),
            tf.unstack(a, axis=1),
            tf.split(a, [1, -1], 2),
            tf.tile(a, [1, 2, 1]),
            tf.pad(a, [[0, 0], [1, 0], [0, 1]], "SYMMETRIC"),
            tf.gather(a, [2, 0], axis=1),
            tf.reverse(a, [2]),
            a[:, ::-1, 1:3],
            a[:, tf.newaxis, 0],
            tf.image.resize(a[:, :, :, None], (5, 2)),
            tf.nn.depth_to_space(a[:, None], 2),
        ]

    return of_two(k, compute)
