"""One graph per family of ops, with an output for each op."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from recording.recorder import Maker, case, graph_case

raw = tf.raw_ops
Outputs = dict[str, Any]


@case()
def functions(m: Maker) -> Outputs:
    x = m.input(3, 7, low=-0.95, high=0.95)
    names = "Abs Neg Sign Square Exp Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Atanh Erf Erfc"
    names += " Expm1 Log1p Sigmoid Tanh Elu Selu Softplus Softsign Reciprocal"
    outputs = {name: getattr(raw, name) for name in names.split()}

    def call(op: Any, value: Any) -> Any:
        return op(features=value) if op in activations else op(x=value)

    activations = (raw.Elu, raw.Selu, raw.Softplus, raw.Softsign)
    results = {name: call(op, x) for name, op in outputs.items()}
    results |= {f"{n}_tiny": call(outputs[n], x * 1e-2) for n in ("Expm1", "Log1p", "Asinh")}
    results |= {n: getattr(raw, n)(x=x * 5) for n in ("Floor", "Ceil", "Round", "Rint")}
    results |= {n: getattr(raw, n)(x=x + 2) for n in ("Log", "Sqrt", "Rsqrt", "Acosh")}
    return results | {"finite": tf.math.is_finite(1 / tf.round(x)), "soft": tf.nn.softplus(x * 99)}


def typed(dtype: str, m: Maker) -> Outputs:
    """Whatever TensorFlow has a kernel for, since LiteRT's kernels each take different types."""
    low = 0 if dtype in ("uint8", "bool") else -9
    a = m.given(m.random.integers(low, 2 if dtype == "bool" else 10, (2, 4, 4, 4)).astype(dtype))
    b = m.given(m.random.integers(1, 5, (4, 1, 4)).astype(dtype))
    index = m.given(np.array([1, 0, 1], np.int32))
    row = a[0, 0, 0]
    outputs = {
        "concat": tf.concat([a, a], 2),
        "pack": tf.stack([a, a], 1),
        "unpack": tf.unstack(a, axis=1)[2],
        "split": tf.split(a, 2, 3)[1],
        "split_v": tf.split(a, [1, -1], 2)[1],
        "transpose": tf.transpose(a, [3, 1, 0, 2]),
        "strided": a[:, ::-2, None, 1, ...],
        "slice": tf.slice(a, [0, 1, 0, 2], [-1, 2, 3, 1]),
        "tile": tf.tile(b, [1, 3, 2]),
        "broadcast": tf.broadcast_to(b, [2, 4, 3, 4]),
        "reverse": tf.reverse(a, [0, 2]),
        "pad": tf.pad(a, [[0, 0], [1, 2], [0, 0], [2, 0]], constant_values=row[0]),
        "gather": tf.gather(a, index, axis=2),
        "gather_nd": tf.gather_nd(a, index[None]),
        "fill": tf.fill([2, 3], row[1]),
        "select": tf.where(tf.equal(a, b), b, a),
        "one_hot": tf.one_hot(index, 3, row[0], row[1]),
        "cast": tf.cast(a, tf.float32),
        "depth": tf.nn.depth_to_space(tf.nn.space_to_depth(a, 2)[..., 4:], 2),
        "diag": tf.linalg.set_diag(tf.linalg.diag(row), a[1, 1, 1]),
        "sequence": tf.reverse_sequence(a, index[:2] + 2, 1, 0),
    }
    if dtype == "bool":
        return outputs | {"any": tf.reduce_any(a, 1), "all": tf.reduce_all(a, [0, 3]), "or": a | b}
    outputs |= {
        "add": a + b,
        "sub": a - b,
        "mul": a * b,
        "floor_div": a // b,
        "floor_mod": a % b,
        "max": tf.maximum(a, b),
        "less": a < b,
        "sum": tf.reduce_sum(a, [1, 2]),
        "most": tf.reduce_max(a, -1, keepdims=True),
        "argmax": tf.argmax(a * 0 + b, 1),
        "cumsum": tf.cumsum(a, 1, exclusive=True, reverse=True),
        "top_k": tf.math.top_k(a, 2)[0],
        "mirror": tf.pad(a, [[0, 0], [2, 1], [0, 3], [0, 0]], "REFLECT"),
        "scatter": tf.scatter_nd(index[:, None], a[0, :3], [2, 4, 4]),
        "segments": tf.math.unsorted_segment_sum(a[0, :3], index, 2),
        "blocks": tf.space_to_batch(a, [2, 3], [[1, 1], [0, 2]]),
        "nearest": tf.image.resize(a, [3, 7], "nearest"),
        "relu": tf.nn.relu(a),
    }
    if dtype in ("int32", "int64", "float32"):
        outputs |= {
            "pow": a**b,
            "abs": tf.abs(a),
            "sign": tf.sign(a),
            "mean": tf.reduce_mean(a, 2),
            "product": tf.reduce_prod(a, 0),
            "matmul": tf.matmul(a, a, transpose_b=True),
            "mod": raw.TruncateMod(x=a, y=b),
            "squared": tf.math.squared_difference(a, b),
            "unique": tf.unique_with_counts(tf.reshape(a, [-1]))[2],
        }
    if dtype not in ("int64", "float32"):
        names = ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift")
        outputs |= {name: getattr(raw, name)(x=a, y=b) for name in names}
    return outputs


for element in ("float32", "int32", "int64", "int16", "int8", "uint8", "bool"):
    graph_case(functools.partial(typed, element), f"type_{element}")


@case()
def high_ranks(m: Maker) -> Outputs:
    a, b = m.input(2, 1, 3, 2, 3, 2), m.input(2, 3, 2, 3, 1, low=1, high=2)
    c = a[0]
    return {
        "add": a + b,
        "div": a / b,
        "less": a < b,
        "pow": b**a,
        "atan2": tf.atan2(a, b),
        "max": tf.maximum(a, b),
        "select": tf.where(a < 0, a, b),
        "pad": tf.pad(a, [[0, 0], [1, 0], [0, 0], [0, 2], [0, 0], [1, 1]]),
        "slice": a[:, :, 1:, ::-1],
        "five": tf.where(c < 0, c, b),
        "plain_slice": tf.slice(a, [1, 0, 1, 0, 0, 1], [1, 1, 2, -1, 2, 1]),
        "matmul": tf.matmul(a, a, transpose_b=True),
        "transpose": tf.transpose(tf.reshape(a, [2, 3, 2, 1, 3, 1, 2]), [6, 2, 5, 0, 4, 3, 1]),
    }


@case()
def convolutions(m: Maker) -> Outputs:
    x, volume = m.input(2, 7, 6, 4), m.input(1, 4, 5, 3, 2)
    explicit = [[0, 0], [2, 0], [1, 3], [0, 0]]
    up, up3d = tf.nn.conv2d_transpose, tf.nn.conv3d_transpose
    return {
        "explicit": tf.nn.conv2d(x, m.weights(3, 2, 4, 3), [2, 1], explicit),
        "grouped": tf.nn.conv2d(x, m.weights(3, 3, 2, 6), 1, "SAME"),
        "dilated": tf.nn.conv2d(x, m.weights(3, 2, 4, 3), 1, "SAME", dilations=[2, 3]),
        "multiplier": tf.nn.depthwise_conv2d(x, m.weights(2, 3, 4, 2), [1, 2, 2, 1], "SAME"),
        "given_filter": tf.nn.conv2d(x, m.input(1, 3, 4, 2), 1, "VALID"),
        "one_d": tf.nn.conv1d(x[:, 0], m.weights(3, 4, 5), 2, "SAME"),
        "three_d": tf.nn.conv3d(volume, m.weights(2, 3, 2, 2, 3), [1, 2, 1, 2, 1], "SAME"),
        "up_same": up(x, m.weights(3, 3, 2, 4), [2, 13, 12, 2], 2, "SAME"),
        "up_valid": up(x, m.weights(2, 4, 3, 4), [2, 21, 9, 3], [3, 1], "VALID"),
        "up_explicit": up(x, m.weights(3, 3, 2, 4), [2, 13, 9, 2], 2, explicit),
        "up_dilated": up(x, m.weights(3, 2, 2, 4), [2, 7, 6, 2], 1, "SAME", dilations=2),
        "up_three_d": up3d(volume, m.weights(2, 3, 2, 3, 2), [1, 8, 10, 6, 3], 2, "SAME"),
        "up_depthwise": tf.nn.depthwise_conv2d_backprop_input(
            [2, 14, 12, 2], m.weights(3, 3, 2, 2), x, [1, 2, 2, 1], "SAME"
        ),
    }


@case()
def windows(m: Maker) -> Outputs:
    x, volume = m.input(2, 7, 6, 3), m.input(1, 4, 5, 3, 2)
    most, where = tf.nn.max_pool_with_argmax(x, 3, 2, "SAME", include_batch_in_index=True)
    ones = [1, 1, 1, 1]
    return {
        "average": tf.nn.avg_pool2d(x, [3, 2], 2, "SAME"),
        "subsample": tf.nn.max_pool2d(x, 1, 2, "VALID"),
        "explicit": tf.nn.max_pool2d(x, 3, 2, [[0, 0], [1, 1], [2, 0], [0, 0]]),
        "average_3d": tf.nn.avg_pool3d(volume, 3, 2, "SAME"),
        "max_3d": tf.nn.max_pool3d(volume, 2, 1, "VALID"),
        "most": most,
        "where": where,
        "patches": tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 1, 1], [1, 2, 1, 1], "SAME"),
        "dilation": tf.nn.dilation2d(x, m.weights(2, 3, 3), ones, "SAME", "NHWC", ones),
        "lrn": tf.nn.local_response_normalization(x, 1, 2.0, 0.3, 0.7),
        "blocks_3d": tf.batch_to_space(
            tf.space_to_batch(volume, [2, 3, 1], [[0, 0], [1, 0], [0, 0]]),
            [3, 2, 1],
            [[1, 0], [0, 1], [0, 0]],
        ),
    }


@case()
def images(m: Maker) -> Outputs:
    x = m.input(2, 5, 6, 3, low=0, high=1)
    boxes = m.given(np.array([[0.1, 0.2, 0.8, 0.7], [-0.2, 0.9, 0.6, 0.1], [0, 0, 0.9, 1.3]], "f"))
    outputs = {}
    for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"):
        for mode in ("align_corners", "half_pixel_centers", "name"):
            setting = {mode: "legacy" if mode == "name" else True}
            outputs[f"{op}_{mode}"] = getattr(raw, op)(images=x, size=[8, 4], **setting)
    for method in ("bilinear", "nearest"):
        outputs[method] = tf.image.crop_and_resize(x, boxes, [1, 0, 1], [3, 4], method, 0.5)
    return outputs | {
        "area": raw.ResizeArea(images=x, size=[3, 9]),
        "hsv": tf.image.rgb_to_hsv(x),
        "rgb": tf.image.hsv_to_rgb(x),
        "hue": tf.image.adjust_hue(x, -0.3),
        "saturation": tf.image.adjust_saturation(x, 1.4),
        "contrast": tf.image.adjust_contrast(x, 0.6),
    }


@case()
def suppression(m: Maker) -> Outputs:
    corners = m.values(20, 2, low=0, high=1)
    boxes, scores = m.given(np.hstack([corners, corners + 0.5])), m.input(20)
    apart = m.given(np.arange(20, dtype="f")[:, None] + np.array([0, 0, 1, 1], "f"))
    soft = tf.image.non_max_suppression_with_scores(boxes, scores, 9, 1.0, 0.1, 0.5)
    return {
        "hard": tf.image.non_max_suppression(boxes, scores, 15, 0.3),
        "touching": tf.image.non_max_suppression(apart, scores, 15, 0.0),
        "soft_at_any_overlap": tf.image.non_max_suppression_with_scores(
            boxes, scores, 9, 0.2, 0.1, 0.5
        )[1],
        "soft_indices": soft[0],
        "soft_scores": soft[1],
        "masked": tf.boolean_mask(boxes, scores > 0) * 2,
    }


@case(functional=True)
def corners(m: Maker) -> Outputs:
    x, one, count = m.input(2, 3), m.given(np.float32(1)), m.given(np.int32(4))
    small = m.given(np.array([[[100, 100]]], np.int8))
    scattered = tf.TensorArray(tf.float32, count, element_shape=[3]).scatter([0, 1], x)
    growing = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, one)
    growing = tf.cond(one > 0, lambda: growing.write(0, one * 5), lambda: growing)
    return {
        "partly_broadcast": tf.atan2(x, tf.fill([2, 1], one)),
        "softplus_tail": tf.math.log(tf.nn.softplus(x * 9 - 12)),
        "wide_product": tf.matmul(small, small, adjoint_b=True, output_type=tf.int32),
        "scattered": scattered.stack(),
        "grown": growing.write(1, -one).stack(),
    }


@case()
def matrices(m: Maker) -> Outputs:
    a, b = m.input(2, 3, 4, 5), m.input(3, 5, 4)
    return {
        "broadcast": a @ b,
        "adjoints": tf.matmul(a, b, adjoint_a=True, adjoint_b=True),
        "weights": a @ m.weights(5, 2),
        "attention": tf.einsum("bqhd,bkhd->bhqk", a, a * 2),
        "projection": tf.einsum("abcd,cde->abe", a, m.weights(4, 5, 3)),
        "ellipsis": tf.einsum("...ij,...jk->...ki", a, b),
        "outer": tf.einsum("i,j->ji", a[0, 0, 0], b[0, 0]),
        "summed": tf.einsum("abcd->db", a),
        "band": tf.linalg.band_part(a, 1, 2),
        "diagonal": tf.linalg.diag_part(a, k=-1),
        "cross": tf.linalg.cross(a[..., :3], a[..., 2:]),
    }


@case()
def indexing(m: Maker) -> Outputs:
    x = m.input(5, 4)
    ids, rows = (
        m.given(np.array([0, 0, 2, 3, 3], np.int64)),
        m.given(np.array([[3], [0]], np.int32)),
    )
    parts = tf.dynamic_partition(x, tf.cast(ids % 2, tf.int32), 2)
    return {
        "batched": tf.gather(x, ids[:, None], batch_dims=1),
        "update": tf.tensor_scatter_nd_update(x, rows, x[:2] * 3),
        "add": tf.tensor_scatter_nd_add(x, rows, x[:2]),
        "partition": parts[1],
        "stitch": tf.dynamic_stitch([rows[:, 0], [1, 2, 0]], [x[:2], x[2:]]),
        "segment_mean": tf.math.segment_mean(x, ids),
        "segment_max": tf.math.segment_max(x, ids),
        "bincount": raw.Bincount(arr=tf.cast(ids, tf.int32), size=3, weights=x[:, 0]),
        "roll": tf.roll(x, rows[:, 0] - 1, [0, 1]),
        "cumprod": tf.math.cumprod(x, 0, exclusive=True),
        "in_top_k": tf.math.in_top_k(ids, x, 2),
        "search": tf.searchsorted(tf.sort(x), x[:, :2]),
        "buckets": raw.Bucketize(input=x, boundaries=[-0.5, 0, 0.2]),
        "window": x[rows[1, 0] + 1 : rows[0, 0], None, ::2],
        "dense": raw.SparseToDense(
            sparse_indices=rows[::-1], output_shape=[5], sparse_values=x[0, :2], default_value=7.0
        ),
        "entropy": tf.nn.sparse_softmax_cross_entropy_with_logits(ids, x),
    }


@case()
def fake_quant(m: Maker) -> Outputs:
    x, q = m.input(4, 3, low=-2, high=2), tf.quantization
    stored = tf.constant(m.random.integers(0, 256, (4, 3)).astype([("quint8", np.uint8)]))
    outputs = {
        mode: x + q.dequantize(stored, -1.3, 2.1, mode)
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
    }
    return outputs | {
        "plain": q.fake_quant_with_min_max_args(x, -1.1, 1.7),
        "narrow": q.fake_quant_with_min_max_vars(x, -1.0, 1.2, 5, narrow_range=True),
        "channels": q.fake_quant_with_min_max_vars_per_channel(x, [-1, 0, -2], [1, 1.5, 0.1]),
    }


@case()
def audio(m: Maker) -> Outputs:
    samples = m.input(700, 1)
    spectrogram = raw.AudioSpectrogram(input=samples, window_size=200, stride=120)
    return {
        "spectrogram": spectrogram,
        "mfcc": raw.Mfcc(spectrogram=spectrogram**2, sample_rate=16000, dct_coefficient_count=7),
        "stft": tf.abs(tf.signal.stft(samples[:, 0], 100, 150, 128)),
    }


@case()
def dynamic_sizes(m: Maker) -> Outputs:
    x = m.given(m.values(3, 8, 6, 4), dynamic=[0])
    image = m.given(m.values(2, 9, 7, 3), dynamic=[0, 1, 2])
    batch = tf.shape(x)[0]
    features = tf.nn.relu(tf.nn.conv2d(x, m.weights(3, 3, 4, 2), 2, "SAME") + m.weights(2))
    sizes = tf.shape(image)
    small = tf.nn.conv2d(image, m.weights(3, 3, 3, 2), 2, "SAME")
    return {
        "flat": tf.reshape(features, [batch, -1]) @ m.weights(24, 5),
        "up": tf.nn.conv2d_transpose(features, m.weights(2, 2, 3, 2), [batch, 8, 6, 3], 2),
        "tiled": tf.tile(m.weights(1, 4), [batch, 1]) + tf.reduce_mean(x, [1, 2]),
        "count": tf.size(x),
        "resized": tf.image.resize(small, sizes[1:3]),
        "rows": tf.reshape(small, [sizes[0], -1, 2])[:, -3:],
    }
