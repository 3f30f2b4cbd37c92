"""The same kinds of model in each form that TensorFlow saves, and files from its own converter."""

import functools
import pathlib
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tensorflow.core.protobuf import saver_pb2

from recording.recorder import CASES, Entry, Maker, save_values, v1


def training_graph(form: str) -> Entry:
    """Partitioned variables, moving averages, an input pipeline, dropout, a loss and a saver."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        m = Maker("training_graph")
        v1.set_random_seed(1)
        data = v1.data.Dataset.from_tensors((m.values(1, 6), np.array([1], np.int64))).repeat()
        x, labels = v1.data.make_one_shot_iterator(data).get_next(name="batch")
        keep = v1.placeholder(tf.float32, [], name="keep_prob")
        halves = v1.fixed_size_partitioner(2)
        resource = form != "v1"
        first = v1.get_variable("first", [6, 70], partitioner=halves, use_resource=resource)
        second = v1.get_variable("second", [70, 3], use_resource=resource)
        with tf.control_dependencies([tf.debugging.assert_less(keep, 2.0)]):
            logits = v1.nn.dropout(tf.nn.relu(x @ first), keep_prob=keep) @ second
        y = tf.nn.softmax(logits, name="y")
        loss = v1.losses.sparse_softmax_cross_entropy(labels, logits)
        v1.summary.scalar("loss", loss)
        averages = tf.train.ExponentialMovingAverage(0.5)
        steps = [v1.train.GradientDescentOptimizer(1).minimize(loss), averages.apply([second])]
        version = saver_pb2.SaverDef.V1 if form == "v1" else saver_pb2.SaverDef.V2
        saver = v1.train.Saver(sharded=form == "v2", write_version=version)
        with v1.Session() as session:
            session.run(v1.global_variables_initializer())
            for step in steps:
                session.run(step, {keep: 1})
            if form == "saved_model":
                v1.saved_model.simple_save(session, "saved", {"features": x}, {"scores": y})
            else:
                saver.save(session, "./model.ckpt", 7, write_meta_graph=form != "text")
            if form == "averaged":
                session.run(second.assign(averages.average(second)))
            feed = m.values(1, 6)
            save_values([feed], [session.run(y, {x: feed, keep: 1})])
    v1.enable_control_flow_v2()
    flags = ["--set", "keep_prob=1"]
    if form == "text":
        tf.io.write_graph(graph, ".", "graph.pbtxt")
        return {"model": "graph.pbtxt", "flags": flags, "checkpoint": "."}
    if form == "averaged":
        flags.append("--moving-averages")
    return {"model": "saved" if form == "saved_model" else "model.ckpt-7.meta", "flags": flags}


for kind in ("v1", "v2", "text", "averaged", "saved_model"):
    CASES[f"source_{kind}"] = functools.partial(training_graph, kind)


def keras_model(recurrent: bool) -> tuple[Any, Any]:
    keras.utils.set_random_seed(1)
    layers, m = keras.layers, Maker("keras")
    if recurrent:
        stack = [layers.Embedding(9, 4), layers.GRU(3, return_sequences=True), layers.LSTM(2)]
        x = m.random.integers(0, 9, (1, 5)).astype(np.int32)
    else:
        stack = [layers.Conv2D(16, 3, activation="relu"), layers.BatchNormalization()]
        stack += [layers.SeparableConv2D(16, 3), layers.GlobalAveragePooling2D(), layers.Dense(64)]
        x = m.values(1, 8, 8, 3)
    return keras.Sequential([keras.Input(x.shape[1:], 1, "x", x.dtype), *stack]), x


def saved_keras(recurrent: bool) -> Entry:
    model, x = keras_model(recurrent)
    module = tf.Module()
    module.weights = model.weights
    serve = tf.function(lambda x: {"y": model(x)}, [tf.TensorSpec(x.shape, x.dtype, "x")])
    doubled = tf.function(lambda x: {"twice": x + x}, [tf.TensorSpec([2], tf.float32, "x")])
    tf.saved_model.save(module, "saved", {"serving_default": serve, "double": doubled})
    save_values([x], [model(x).numpy()])
    return {"model": "saved", "flags": []}


CASES["source_keras_cnn"] = functools.partial(saved_keras, False)
CASES["source_keras_rnn"] = functools.partial(saved_keras, True)


def converted_by_tensorflow(kind: str) -> Entry:
    """Outputs are those of its own interpreter, without a delegate."""
    model, x = keras_model(kind == "lstm")
    if kind in ("sparse", "all_zero"):
        share = 0.8 if kind == "sparse" else 1
        for w in model.weights:
            w.assign(
                w * (np.abs(w) > np.quantile(np.abs(w), share)) if w.shape.rank > 1 else w + 0.1
            )
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if kind in ("float16", "hybrid", "int8"):
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind in ("sparse", "all_zero"):
        converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    if kind == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int8":
        converter.representative_dataset = lambda: [[x], [-x]]
    pathlib.Path("model.tflite").write_bytes(converter.convert())
    builtin = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter("model.tflite", experimental_op_resolver_type=builtin)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    save_values([x], [interpreter.get_tensor(interpreter.get_output_details()[0]["index"])])
    tolerance = {"tolerance": 0.02} if kind in ("hybrid", "int8") else {}
    return {"model": "model.tflite", "flags": []} | tolerance


for kind in ("float16", "hybrid", "int8", "sparse", "all_zero", "lstm"):
    CASES[f"tflite_{kind}"] = functools.partial(converted_by_tensorflow, kind)
