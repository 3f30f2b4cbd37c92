"""Graphs whose plainest conversion gives other numbers than TensorFlow's."""

import functools
import pathlib
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.function import Defun

from recording.recorder import CASES, Entry, Maker, case, save_values, v1

raw = tf.raw_ops
Outputs = dict[str, Any]


@case()
def digits(m: Maker) -> Outputs:
    """Each result is a ratio or a logarithm, so that the error of its smallest values shows."""
    wide = m.given(np.linspace(-3, 9, 49, dtype="f4"))
    small = m.given(np.geomspace(1e-12, 0.9, 60, dtype="f4"))
    above_one = m.given(1 + np.geomspace(2e-7, 9, 40, dtype="f4"))
    results = {name: getattr(raw, name)(x=small) / small for name in ("Erf", "Sinh", "Expm1")}
    return results | {
        "Log1p": tf.math.log1p(-small) / small,
        "Erfc": tf.math.erfc(wide) * tf.exp(tf.nn.relu(wide) ** 2),
        "Softplus": tf.nn.softplus(wide - 12) * tf.exp(12 - wide),
        "Cosh": tf.cosh(wide + 80.3) * 1e-30,
        "Acosh": tf.acosh(above_one) / tf.sqrt(above_one - 1),
    }


@case()
def quotients(m: Maker) -> Outputs:
    step = m.given(np.full(64, 0.1, "f4"))
    x = m.given(np.arange(-32, 32, dtype="f4") * np.float32(0.1))
    return {"by_input": x // step, "by_constant": x // 0.1, "scaled": x * 3 // 0.3, "rest": x % 0.1}


@case()
def large_offsets(m: Maker) -> Outputs:
    x = m.input(2, 2, 2, 8, low=47.599, high=47.601)
    return {
        "dense": tf.reshape(x - 47.6, [-1, 8]) @ m.weights(8, 3),
        "scaled": (x * 2 - 95.2) * 1000,
    }


@case()
def bad_indices(m: Maker) -> Outputs:
    table, rows = m.input(4, 3), m.input(5, 3)
    indices = m.given(np.array([[1], [7], [-1], [2**32 + 2], [3]], np.int64))
    ignoring = {"indices": indices, "bad_indices_policy": "IGNORE"}
    results = {
        name: getattr(raw, name)(tensor=table, updates=rows, **ignoring)
        for name in ("TensorScatterAdd", "TensorScatterSub", "TensorScatterUpdate")
    }
    return results | {
        "GatherNd": raw.GatherNd(params=table, **ignoring),
        "ScatterNd": raw.ScatterNd(updates=rows, shape=np.array([4, 3], np.int64), **ignoring),
    }


@case()
def large_integers(m: Maker) -> Outputs:
    image = m.given(m.random.integers(-(2**60), 2**60, (1, 3, 3, 2)))
    counts = m.given(np.array([2**32 + 1, 2], np.int64))
    return {
        "pool": tf.nn.max_pool2d(image, 2, 2, "SAME"),
        "top": tf.math.in_top_k(counts, m.input(2, 3), 3),
        "bins": raw.DenseBincount(input=counts, size=np.int64(3), weights=np.zeros(0, "f4")),
    }


@case("GATHER TANH FULLY_CONNECTED MUL BATCH_MATMUL CONV_2D MUL")
def tied_weights(m: Maker) -> Any:
    table = m.weights(64, 32)
    scores = (
        tf.tanh(tf.gather(table, m.given(np.array([[[3, 63]]], "i4")))) @ tf.transpose(table) * 0.5
    )
    kernel = tf.reshape(tf.transpose(table), [1, 1, 32, 64])
    return tf.nn.conv2d(scores @ table, kernel, 1, "SAME") * m.weights(64)


def checkpoint(m: Maker, y: Any, inference: dict[Any, Any]) -> Entry:
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, "./model.ckpt")
        result = session.run(tf.identity(y, "y"), m.feeds | inference)
        v1.train.export_meta_graph("model.ckpt.meta")
    save_values(list(m.feeds.values()), [result])
    return {"model": "model.ckpt.meta", "flags": [*m.flags, "--output", "y"]}


def flags_that_default_to_training(functional: bool) -> Entry:
    """No name here says what a flag or a variable is for."""
    (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
    v1.experimental.output_all_intermediates(True)  # as Keras has it
    with tf.Graph().as_default():
        m = Maker("flags")
        x = m.input(1, 3, 3, 4)
        a, b, c = (v1.placeholder_with_default(on, []) for on in (True, False, True))
        share, thins = v1.placeholder_with_default(0.5, []), tf.identity(v1.Variable(True))
        p, q = (v1.Variable(m.values(4, low=0.5)) for _ in range(2))
        gain, offset = m.weights(4), m.weights(4)

        def updating() -> Any:
            y, mean, _ = v1.nn.fused_batch_norm(x, gain, offset)
            with tf.control_dependencies([p.assign(mean)]):
                return tf.identity(y)

        y = tf.cond(
            a, updating, lambda: v1.nn.fused_batch_norm(x, gain, offset, p, q, is_training=False)[0]
        )
        mean, variance = tf.cond(b, lambda: (p + 0, q + 0), lambda: tf.nn.moments(y, [0, 1, 2]))
        with tf.control_dependencies([q.assign_sub((q - variance) * tf.where(b, 0.0, 0.1))]):
            normal = tf.nn.batch_normalization(y, mean, variance, offset, gain, 1e-3)
        thinned = tf.cond(thins, lambda: tf.nn.dropout(normal, 0.5), lambda: normal)
        doubled = tf.cond(c, lambda: thinned * 2, lambda: thinned)  # no training here: it stays on
        inference = {a: False, b: True, share: 1, thins: False}
        entry = checkpoint(m, v1.nn.dropout(doubled, keep_prob=share), inference)
    v1.experimental.output_all_intermediates(None)
    v1.enable_control_flow_v2()
    return entry


CASES["source_flags_v1"] = functools.partial(flags_that_default_to_training, False)
CASES["source_flags_v2"] = functools.partial(flags_that_default_to_training, True)


def function_with_gradient() -> Entry:
    with tf.Graph().as_default():
        m = Maker("gradient")
        slope = Defun(tf.float32, tf.float32, func_name="slope")(lambda x, dy: dy * tf.sigmoid(x))
        swish = Defun(tf.float32, func_name="swish", grad_func=slope)(lambda x: x * tf.sigmoid(x))
        return checkpoint(m, swish(m.input(1, 3) @ v1.Variable(m.values(3, 3))), {})


def hub_module() -> Entry:
    """Its inference graph has no tags, and comes second."""
    builder = v1.saved_model.Builder("saved")
    with tf.Graph().as_default(), v1.Session() as session:
        m = Maker("hub")
        x = m.input(1, 3)
        y = x @ v1.Variable(m.values(3, 3))
        session.run(v1.global_variables_initializer())
        train, infer = (
            {"default": v1.saved_model.predict_signature_def({"x": x}, {"y": end})}
            for end in (y * 2, y)
        )
        builder.add_meta_graph_and_variables(session, ["train"], train)
        builder.add_meta_graph([], infer)
        save_values(list(m.feeds.values()), [session.run(y, m.feeds)])
    builder.save()
    return {"model": "saved", "flags": []}


def detection_op(boxes: Any, scores: Any, anchors: Any) -> Any:
    """As the TF2 Object Detection API exports it, for two classes and a background."""
    counts = {"max_detections": 5, "max_classes_per_detection": 1, "num_classes": 2}
    reals = {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    reals |= {"y_scale": 10, "x_scale": 9, "h_scale": 5, "w_scale": 4}
    fields = {key: f"i: {value}" for key, value in counts.items()}
    fields |= {key: f"f: {value}" for key, value in reals.items()} | {"use_regular_nms": "b: true"}
    mark = 'name: "TFLite_Detection_PostProcess" ' + " ".join(
        f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in fields.items()
    )
    dummy = tf.function(
        lambda boxes, scores, anchors: [tf.constant(0.0) for _ in range(4)],
        experimental_implements=mark,
    )
    return dummy(boxes, scores, tf.constant(anchors))[::-1]


def detector() -> Entry:
    """Outputs are those of TensorFlow's converter."""
    m = Maker("detector")
    anchors, x = m.values(12, 4, low=0.1, high=0.6), m.values(1, 12, 7)
    detect = tf.function(
        lambda x: detection_op(x[..., :4], tf.sigmoid(x[..., 4:]), anchors),
        [tf.TensorSpec(x.shape, name="x")],
    )
    tf.saved_model.save(tf.Module(), "saved", detect)
    content = tf.lite.TFLiteConverter.from_saved_model("saved").convert()
    results = tf.lite.Interpreter(model_content=content).get_signature_runner()(x=x)
    save_values([x], [results[key] for key in sorted(results)])
    return {"model": "saved", "flags": [], "runs_in_tensorflow": False}


def signatures() -> Entry:
    """One signature for each way in which a function can be more than its results."""
    module = tf.Module()
    module.level, module.calls = tf.Variable([0.0, 0.0]), tf.Variable(0)

    def marked(body: Any, mark: str) -> Any:
        inner = tf.function(body, experimental_implements=mark)
        return lambda x: inner(x) + 1

    def counting(x: Any) -> Any:
        module.calls.assign_add(1)
        return x + module.level + 1

    def stream(x: Any) -> Any:
        with tf.name_scope("moving_average"):
            tf.cond(x[0] > 0, lambda: module.level.assign_add(x), lambda: x)
        return x - module.level

    def looping(x: Any) -> Any:
        [level] = tf.while_loop(lambda v: v[0] < 9, lambda v: [v + x], [module.level.read_value()])
        module.level.assign(level)
        return level

    def logging(x: Any) -> Any:
        tf.io.write_file("log", "called")
        return x

    def patches(x: Any) -> Any:
        volume = tf.reshape(x, [1, 1, 1, 2, 1])
        return tf.extract_volume_patches(volume, [1, 1, 1, 2, 1], [1] * 5, "VALID")

    gain = 'name: "Warp" attr { key: "gain" value { f: 2.5 } }'
    bodies = {
        "serving_default": counting,
        "stream": stream,
        "looping": looping,
        "logging": logging,
        "real_body": marked(lambda x: x * 2, gain),
        "zeros_body": marked(lambda x: tf.zeros_like(x), gain),
        "identity_body": marked(lambda x: x, "Warp"),
        "patches": patches,
        "glimpse": lambda x: raw.ExtractGlimpseV2(
            input=tf.reshape(x, [1, 1, 2, 1]), size=[1, 1], offsets=[[0.0, 0.0]]
        ),
    }
    spec = [tf.TensorSpec([2], name="x")]
    functions = {key: tf.function(body, spec, autograph=False) for key, body in bodies.items()}
    tf.saved_model.save(module, "saved", functions)
    x = np.array([1, -2], "f4")
    save_values([x], [counting(x).numpy()])
    for key in ("patches", "glimpse"):
        converter = tf.lite.TFLiteConverter.from_saved_model("saved", [key])
        converter.allow_custom_ops = True
        pathlib.Path(f"{key}.tflite").write_bytes(converter.convert())
    return {"model": "saved", "flags": []}


CASES["source_gradient"] = function_with_gradient
CASES["source_hub"] = hub_module
CASES["source_signatures"] = signatures
CASES["detector"] = detector
