"""Loops, branches and recurrent cells, each in TF1's flat form and in TF2's functional one."""

from typing import Any

import numpy as np
import tensorflow as tf

from recording.recorder import Maker, case, graph_case, v1

Outputs = dict[str, Any]


def recurrence(m: Maker, x: Any) -> Outputs:
    weights, bias = m.weights(7, 4), m.weights(4)
    steps = tf.shape(x)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(x)

    def step(time: Any, state: Any, outputs: Any) -> Any:
        state = tf.tanh(tf.concat([inputs.read(time), state], 1) @ weights + bias)
        return time + 1, state, outputs.write(time, state)

    start = (0, tf.zeros([tf.shape(x)[1], 4]), tf.TensorArray(tf.float32, steps))
    _, state, outputs = tf.while_loop(lambda time, *_: time < steps, step, start)
    return {"state": state, "outputs": outputs.stack()}


def short_rnn(m: Maker) -> Outputs:
    return recurrence(m, m.input(3, 2, 3))


def long_rnn(m: Maker) -> Outputs:
    return recurrence(m, m.input(300, 1, 3))


def dynamic_rnn(m: Maker) -> Outputs:
    return recurrence(m, m.given(m.values(5, 2, 3), dynamic=[0, 1]))


def until_large(m: Maker) -> Outputs:
    x, limit = m.input(3, low=0.5), m.given(np.float32(40))
    seen = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3])
    count, a, b, seen = tf.while_loop(
        lambda _, a, *rest: tf.reduce_sum(a) < limit,
        lambda count, a, b, seen: (count + 1, a + b, a, seen.write(count, b)),
        (0, x, x * 2, seen),
    )
    grown = tf.while_loop(
        lambda y: tf.size(y) < count * 3,
        lambda y: [tf.concat([y, y + 1], 0)],
        [x],
        [tf.TensorShape([None])],
    )[0]
    return {"count": count, "a": a, "b": b, "seen": seen.stack(), "grown": grown}


def branches(m: Maker) -> Outputs:
    x, weights = m.input(2, 3), m.weights(3, 3)
    outputs = {}
    for name, flag in (("yes", m.given(True)), ("no", m.given(False))):

        def inner() -> Any:
            return tf.cond(x[0, 0] > 0, lambda: x @ weights, lambda: -x), tf.constant(1)

        outputs[name], outputs[f"{name}_side"] = tf.cond(flag, inner, lambda: (x, tf.constant(2)))
        outputs[f"{name}_rows"] = tf.cond(flag, lambda: x[:1], lambda: tf.concat([x, x], 0))
    return outputs


def nested(m: Maker) -> Any:
    x, rounds = m.input(4), m.given(np.int32(4))

    def outer(i: Any, y: Any) -> Any:
        y = tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, tf.sin(z) + x), (0, y))[1]
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: y * 2, lambda: y - 1)

    return tf.while_loop(lambda i, _: i < rounds, outer, (0, x))[1]


for build in (short_rnn, long_rnn, dynamic_rnn, until_large, branches, nested):
    graph_case(build, f"{build.__name__}_v1")
    graph_case(build, f"{build.__name__}_v2", functional=True)


@case(functional=True)
def switch_case(m: Maker) -> Outputs:
    x = m.input(3)
    choices = [lambda: x + 1, lambda: x * 2, lambda: -x]
    return {str(i): tf.switch_case(m.given(np.int32(i)), choices) for i in (0, 1, 7)}


@case(functional=True)
def guarded_convolution(m: Maker) -> Outputs:
    x, filters = m.input(3, 4, 4, 2), m.weights(3, 3, 2, 5)

    def scores(threshold: float) -> Any:
        chosen = tf.boolean_mask(x, x[:, 0, 0, 0] > threshold)
        return tf.cond(
            tf.shape(chosen)[0] > 0,
            lambda: tf.reduce_sum(tf.tanh(tf.nn.conv2d(chosen, filters, 1, "VALID")) * 2, 0),
            lambda: tf.zeros([2, 2, 5]),
        )

    return {"all": scores(-100), "none": scores(100)}


@case()
def block_cells(m: Maker) -> Outputs:
    x, cell, hidden = m.input(4, 2, 3), m.input(2, 5), m.input(2, 5)
    lstm = {"cs_prev": cell, "h_prev": hidden, "w": m.weights(8, 20), "b": m.weights(20)}
    lstm |= {name: m.weights(5) for name in ("wci", "wcf", "wco")}
    length = m.given(np.int64(3))
    gru = {"w_ru": m.weights(8, 10), "w_c": m.weights(8, 5), "b_ru": m.weights(10)}
    return {
        "cell": v1.raw_ops.LSTMBlockCell(x=x[0], use_peephole=True, cell_clip=0.4, **lstm).h,
        "block": v1.raw_ops.BlockLSTM(seq_len_max=tf.constant(4, tf.int64), x=x, **lstm).h,
        "second": v1.raw_ops.BlockLSTMV2(seq_len_max=length, x=x, **lstm).cs,
        "gru": v1.raw_ops.GRUBlockCell(x=x[0], h_prev=hidden, b_c=m.weights(5), **gru).h,
    }
