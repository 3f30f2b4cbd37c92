"""SavedModels with state, several signatures, tables and strings, and Keras 3's exports."""

import functools
import pathlib
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tensorflow_model_optimization as mot
import tf_keras

from recording.keras_models import small_network, with_random_masks
from recording.whole_models import CASES, STREAM_CALLS, WORDS, draw, randomize, save_calls

# For each signature, its function and the specs of its inputs.
Signatures = dict[str, tuple[Callable[..., Any], Sequence[Any]]]
Build = Callable[[tf.Module], Signatures]
MAIN = "serving_default"


def floats(*shape: int) -> Any:
    return tf.TensorSpec(shape)


def values(*shape: int) -> Any:
    return (np.random.default_rng(shape).integers(-8, 9, shape) / 16).astype("f4")


def record(build: Build, settings: dict[str, Any]) -> None:
    random = np.random.default_rng(zlib.crc32(build.__name__.encode()))
    module = tf.Module()
    functions = {}
    for key, (function, specs) in build(module).items():

        def keyed(*inputs: Any, function: Any = function) -> dict[str, Any]:
            return {f"out{i}": y for i, y in enumerate(tf.nest.flatten(function(*inputs)))}

        named = [tf.TensorSpec(spec.shape, spec.dtype, f"in{i}") for i, spec in enumerate(specs)]
        functions[key] = (tf.function(keyed, autograph=False).get_concrete_function(*named), named)
    tf.saved_model.save(module, "saved", {key: pair[0] for key, pair in functions.items()})
    calls = []
    for key in list(functions) * STREAM_CALLS:
        inputs = [draw(spec, 1, random) for spec in functions[key][1]]
        outputs = functions[key][0](*map(tf.constant, inputs))
        calls.append((key, inputs, [outputs[name] for name in sorted(outputs)]))
    save_calls("saved", calls, streams=True, **settings)


def saved_case(**settings: Any) -> Callable[[Build], None]:
    """The function puts what the model owns on the module. Signatures are called in turns."""

    def add(build: Build) -> None:
        CASES[f"{build.__name__}.saved"] = functools.partial(record, build, settings)

    return add


@saved_case()
def ring_buffer(m: tf.Module) -> Signatures:
    m.history, m.kernel, m.calls = (
        tf.Variable(values(1, 3, 4)),
        tf.Variable(values(4, 4, 5)),
        tf.Variable(0),
    )

    def step(frame: Any) -> Any:
        window = tf.concat([m.history, frame], 1)
        m.history.assign(window[:, 1:])
        before = m.calls + 0
        m.calls.assign_add(1)
        return tf.nn.conv1d(window, m.kernel, 1, "VALID"), before, m.calls + 0

    return {MAIN: (step, [floats(1, 1, 4)])}


@saved_case()
def pruning_wrappers(m: tf.Module) -> Signatures:
    m.model = with_random_masks(mot.sparsity.keras.prune_low_magnitude(small_network(tf_keras)))
    return {MAIN: (lambda x: m.model(x, training=False), [floats(1, 6, 6, 2)])}


@saved_case()
def state_behind_state(m: tf.Module) -> Signatures:
    """The output reads only the second variable. The third is written and never read."""
    m.first, m.second, m.unread = (tf.Variable(values(size, 3)[0]) for size in (1, 2, 3))

    def step(x: Any) -> Any:
        y = m.second * 2
        m.second.assign(m.first)
        m.first.assign_sub(x)
        m.unread.assign(tf.math.lgamma(x))
        return y

    return {MAIN: (step, [floats(3)])}


@saved_case()
def partial_writes(m: tf.Module) -> Signatures:
    m.rows, m.place = tf.Variable(values(4, 3)), tf.Variable(0)

    def step(x: Any) -> Any:
        place = m.place % 4
        m.rows[place].assign(x)
        m.rows[1:3, ::2].assign(m.rows[:2, 1:] * 0.5)
        m.rows.scatter_add(tf.IndexedSlices(x[None], [3]))
        m.rows.scatter_nd_update([[0, 1]], x[:1])
        m.rows.scatter_nd_sub([[place, 2]], x[2:])
        m.place.assign_add(1)
        return m.rows + 0, tf.gather(m.rows, [place])

    return {MAIN: (step, [floats(3)])}


@saved_case()
def state_in_loops_and_branches(m: tf.Module) -> Signatures:
    m.total, m.seen = tf.Variable(values(2, 3)[0]), tf.Variable(False)

    def add(i: Any) -> Any:
        m.total.assign(m.total * 0.5 + tf.cast(i, tf.float32))
        return (i + 1,)

    def step(x: Any, count: Any) -> Any:
        tf.while_loop(lambda i: i < count[0], add, [0])
        tf.while_loop(lambda i: i < 2, add, [0])
        y = tf.cond(x[0] > 0, lambda: m.total.assign_add(x) * 2, lambda: m.total - 1)
        tf.switch_case(count[0] % 2, [lambda: m.total.assign_sub(x * x) + 0, lambda: x])
        was_seen = tf.identity(m.seen)
        m.seen.assign(x[1] > 0)
        return y, m.total + 0, was_seen

    return {MAIN: (step, [floats(3), tf.TensorSpec([1], tf.int32)])}


@saved_case()
def shared_cache(m: tf.Module) -> Signatures:
    m.project, m.cache, m.length = (
        tf.Variable(values(32, 32)),
        tf.Variable(tf.zeros((4, 32))),
        tf.Variable(1),
    )

    def prefill(prompt: Any) -> Any:
        m.cache.assign(m.cache * 0.5 + tf.pad(prompt @ m.project, [[0, 2], [0, 0]]))
        m.length.assign(2)
        return tf.reduce_mean(prompt, 0)

    def decode(token: Any, gain: Any) -> Any:
        m.cache.scatter_nd_update([[m.length]], (token @ m.project) * 3)
        m.length.assign_add(1)
        return tf.while_loop(
            lambda y: tf.reduce_max(tf.abs(y)) > 1, lambda y: (y / 2,), [m.cache * gain]
        )

    def peek(scale: Any) -> Any:
        return tf.cond(scale[0] > 0, lambda: m.cache * scale, lambda: m.cache[::-1]), m.length + 0

    return {
        "prefill": (prefill, [floats(2, 32)]),
        "decode": (decode, [floats(1, 32), floats(1)]),
        "peek": (peek, [floats(1)]),
    }


@saved_case()
def tied_signatures(m: tf.Module) -> Signatures:
    m.matrix = tf.Variable(values(48, 64))
    return {
        "encode": (lambda x: tf.nn.relu(x @ m.matrix * 2), [floats(1, 48)]),
        "decode": (lambda z: tf.matmul(z, m.matrix, transpose_b=True) * 0.5, [floats(2, 64)]),
    }


@saved_case()
def tables(m: tf.Module) -> Signatures:
    def table(keys: Any, entries: Any, fallback: Any) -> Any:
        return tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, entries), fallback
        )

    numbers = np.array([5, 1, 2**40, 3])
    m.ids, m.names = table(WORDS[:4], numbers, -1), table(numbers, WORDS[:4], "other")
    m.scores, m.codes = table(WORDS[1:], values(5), 9.0), table(numbers, np.array([7, 8, 9, 4]), 0)
    m.aliases = table(WORDS[:2], ["rot", "grün"], "")
    pathlib.Path("words.txt").write_text("blue\nmauve\nred\n")
    whole, number = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER
    m.from_file = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer("words.txt", tf.string, whole, tf.int64, number), 7
    )

    def look_up(words: Any, ids: Any) -> Any:
        by_word = [each.lookup(words) for each in (m.ids, m.scores, m.aliases, m.from_file)]
        return *by_word, m.names.lookup(ids), m.codes.lookup(ids), m.ids.size()

    return {MAIN: (look_up, [tf.TensorSpec([2, 3], tf.string), tf.TensorSpec([5], tf.int64)])}


@saved_case()
def strings(_: tf.Module) -> Signatures:
    def move(words: Any, scores: Any) -> Any:
        return (
            tf.transpose(words),
            words[::-1, 1:],
            tf.gather(words, [2, 0], axis=1),
            tf.reshape(words, [-1]),
            tf.tile(words, [1, 2]),
            words == "red",
            words != words[0],
            tf.gather(WORDS, tf.argmax(scores, 1)),
            tf.where(scores > 0, "yes", "no"),
        )

    return {MAIN: (move, [tf.TensorSpec([2, 3], tf.string), floats(2, 6)])}


@saved_case()
def antialiased_resizing(_: tf.Module) -> Signatures:
    methods = ["bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"]

    def resize(x: Any) -> Any:
        moved = tf.raw_ops.ScaleAndTranslate(
            images=x, size=[6, 5], scale=[0.7, 1.3], translation=[1.5, -2.0], kernel_type="box"
        )
        return (
            *(tf.image.resize(x, (4, 13), method, antialias=True) for method in methods),
            tf.image.resize(x, (5, 3), "lanczos3"),
            moved,
        )

    return {MAIN: (resize, [floats(1, 11, 9, 2)])}


def record_export(
    layers: Callable[[], list[Any]], batch: int | None, settings: dict[str, Any]
) -> None:
    random = np.random.default_rng(0)
    model = keras.Sequential(layers())
    randomize(model, random)
    source = model.inputs[0]
    model.export(
        "saved",
        verbose=False,
        input_signature=[tf.TensorSpec((batch, *source.shape[1:]), source.dtype)],
    )
    inputs = [draw(source, 1, random) for _ in range(STREAM_CALLS)]
    calls = [(MAIN, [x], [model(tf.constant(x), training=False)]) for x in inputs]
    save_calls("saved", calls, streams=True, **settings)


def export_case(
    batch: int | None = None, **settings: Any
) -> Callable[[Callable[[], list[Any]]], None]:
    def add(layers: Callable[[], list[Any]]) -> None:
        CASES[f"{layers.__name__}.saved"] = functools.partial(
            record_export, layers, batch, settings
        )

    return add


@export_case(batch=1)
def exported_stateful_layers() -> list[Any]:
    n = keras.layers
    return [
        keras.Input((2, 3), batch_size=1),
        n.GRU(3, stateful=True, return_sequences=True),
        n.LSTM(2, stateful=True),
    ]


@export_case()
def exported_seeds() -> list[Any]:
    n = keras.layers
    return [
        keras.Input((4, 3)),
        n.Dropout(0.5),
        n.GRU(3, dropout=0.2, return_sequences=True),
        n.LSTM(2, dropout=0.2, recurrent_dropout=0.1),
    ]


@export_case(tolerance=0.03)
def exported_bfloat16() -> list[Any]:
    n = keras.layers
    return [
        keras.Input((4, 4, 2)),
        n.Conv2D(3, 2, dtype="mixed_bfloat16"),
        n.Dense(3, dtype="bfloat16"),
        n.Dense(2),
    ]


@export_case()
def exported_vocabulary() -> list[Any]:
    lookup = keras.layers.StringLookup(vocabulary=WORDS[:4], mask_token="")
    return [keras.Input((4,), dtype="string"), lookup, keras.layers.Embedding(6, 2)]


@export_case(refusal="training=False")
def exported_augmentation() -> list[Any]:
    n = keras.layers
    return [keras.Input((4, 4, 3)), n.RandomFlip(), n.RandomRotation(0.1), n.Conv2D(2, 2)]
