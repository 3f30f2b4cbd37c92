"""Ops that stock LiteRT lacks, and that Pare spells out: transforms, complex numbers and more."""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf

from recording.recorder import Maker, case, v1


def parts(z: Any) -> Any:
    return tf.stack([tf.math.real(z), tf.math.imag(z)])


@case()
def transforms(m: Maker) -> Any:
    x = m.input(2, 6, 8)
    z = tf.complex(x, m.input(2, 6, 8))
    signal = tf.signal
    results = {f"rfft{n}": parts(signal.rfft(x, [n])) for n in (1, 2, 5, 6, 12)}
    results |= {f"irfft{n}": signal.irfft(z, [n]) for n in (2, 3, 8, 9, 14, 32)}
    results |= {f"dct{kind}": signal.dct(x[..., :7], kind, norm="ortho") for kind in (2, 3, 4)}
    return results | {
        "fft": parts(signal.fft(z)),
        "ifft_of_real": parts(signal.ifft(tf.cast(x[..., :5], tf.complex64))),
        "fft2d": parts(signal.fft2d(z)),
        "ifft3d": parts(signal.ifft3d(z)),
        "rfft2d": parts(signal.rfft2d(x)),
        "rfft3d": parts(signal.rfft3d(x, [2, 4, 7])),
        "irfft2d": signal.irfft2d(z, [5, 8]),
    }


@case()
def complex_arithmetic(m: Maker) -> Any:
    a = tf.signal.rfft(m.input(3, 8))
    b = tf.complex(m.input(3, 5, low=0.5), m.input(5))
    real = tf.cast(m.input(3, 1), tf.complex64)
    fixed = tf.constant(m.values(5, 2) + 1j * m.values(5, 2), tf.complex64)
    results = {
        "sum": a + b - real,
        "product": a * tf.math.conj(b) * real,
        "quotient": a / b / 3 + tf.math.reciprocal(b),
        "polar": real * tf.exp(1j * real) + tf.square(-b),
        "matrices": tf.matmul(a[None], b[None], adjoint_b=True),
        "adjoint": tf.linalg.adjoint(b @ fixed),
        "moved": tf.pad(tf.concat([a, b], 0)[::2, 1:], [[1, 0], [0, 2]]),
        "reduced": tf.reduce_mean(tf.where(tf.abs(a) > 1, a, b), 0),
    }
    return {name: parts(z) for name, z in results.items()} | {
        "complex": a * b,
        "magnitude": tf.abs(a * b) + tf.abs(real),
        "angle": tf.math.angle(b),
        "cast": tf.cast(a + b, tf.float32),
    }


@case()
def denoiser(m: Maker) -> Any:
    sound = m.given(m.values(2, 100), dynamic=[0, 1])
    results = {}
    for length in (16, 12):
        spectrum = tf.signal.stft(sound, length, 4, length)
        bins = length // 2 + 1
        mask = tf.sigmoid(tf.abs(spectrum) @ m.weights(bins, bins))
        results[f"length{length}"] = tf.signal.inverse_stft(
            spectrum * tf.cast(mask, tf.complex64),
            length,
            4,
            length,
            window_fn=tf.signal.inverse_stft_window_fn(4),
        )
    return results


@case()
def combined_suppression(m: Maker) -> Any:
    def boxes(per_row: int) -> Any:
        corners = m.values(3, 14, per_row, 2, low=-0.1, high=0.6)
        values = np.concatenate(
            [corners, corners + m.values(*corners.shape, low=0.3, high=0.7)], -1
        )
        values[:, ::3] = values[:, ::3, :, [2, 3, 0, 1]]  # any two opposite corners make a box
        return values

    scores = m.values(3, 14, 3, low=-0.5)
    scores[1] /= 5  # below most thresholds
    shared, own, fixed = m.given(boxes(1)), m.given(boxes(3)), m.given(scores)
    suppress = tf.image.combined_non_max_suppression
    kinds = {
        "few": suppress(shared, fixed, 2, 5, 0.4, 0.3),
        "padded": suppress(own, fixed, 20, 50, 0.2, clip_boxes=False),
        "per_class": suppress(own, fixed, 2, 10, m.given(np.float32(0.5)), 0.6, pad_per_class=True),
        "any_batch": suppress(m.given(boxes(1), [0, 1]), m.given(scores, [0, 1]), 3, 7, 0.3, 0.25),
    }
    return {f"{kind}{i}": y for kind, results in kinds.items() for i, y in enumerate(results)}


@case()
def quantize_and_dequantize(m: Maker) -> Any:
    # Quarters fall on ties where the step is a half.
    x = m.given(np.round(m.values(2, 3, 8, low=-5, high=5) * 4) / 4)
    ops = tf.raw_ops
    # Only a graph of that age may have the first version of the op.
    tf.import_graph_def(v1.GraphDef(versions={"producer": 21}))
    results = {}
    for signed, narrow, mode in itertools.product((0, 1), (0, 1), ("HALF_UP", "HALF_TO_EVEN")):
        results[f"{mode}{signed}{narrow}"] = ops.QuantizeAndDequantizeV2(
            input=x,
            input_min=-3.5 * signed,
            input_max=3.5 if signed else 7.5,
            signed_input=bool(signed),
            num_bits=4,
            range_given=True,
            round_mode=mode,
            narrow_range=bool(narrow),
        )
    y = m.input(2, 3, 8)
    low, high = m.weights(3, high=-0.1), m.weights(3, low=0.1)
    weights = ops.QuantizeAndDequantizeV4(input=m.weights(8, 4), input_min=0.0, input_max=0.0)
    return results | {
        "first": ops.QuantizeAndDequantize(
            input=y, range_given=True, input_min=-0.9, input_max=0.4
        ),
        "measured": ops.QuantizeAndDequantize(input=y, num_bits=5),
        "zeros": ops.QuantizeAndDequantize(input=y * 0),
        "third": ops.QuantizeAndDequantizeV3(
            input=y, input_min=low, input_max=high, num_bits=3, axis=1
        ),
        "measured_by_axis": ops.QuantizeAndDequantizeV4(
            input=y, input_min=low, input_max=high, num_bits=4, axis=1
        ),
        "computed": ops.QuantizeAndDequantizeV4(
            input=y, input_min=tf.reduce_min(y) / 2, input_max=0.1, range_given=True
        ),
        "weights": y @ weights,
    }
