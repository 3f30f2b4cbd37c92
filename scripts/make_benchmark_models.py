"""Writes the networks that scripts/benchmark.py times, with seeded weights.

Each gets a folder with float.tflite, dynamic.tflite and int8.tflite, as TensorFlow's converter
makes them. Needs tensorflow, tf-keras and transformers 4. Nothing is downloaded.
"""

import argparse
import functools
import pathlib
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
import transformers

layers = tf.keras.layers
TOKENS = 64


class Network(NamedTuple):
    model: Any
    call: Callable[..., Any]
    inputs: list[tf.TensorSpec]


def seeded(model: Any) -> Network:
    """Keras's own initial weights let activations vanish, which would spoil quantization."""
    random = np.random.default_rng(0)
    for layer in model.layers:
        values = layer.get_weights()
        if isinstance(layer, layers.BatchNormalization):
            values[-2] = random.normal(0, 0.1, values[-2].shape)
        elif values and values[0].ndim > 1:
            depthwise = isinstance(layer, layers.DepthwiseConv2D)
            fan_in = np.prod(values[0].shape[: 2 if depthwise else -1])
            values[0] = random.normal(0, np.sqrt(1.5 / fan_in), values[0].shape)
        layer.set_weights(values)
    return Network(model, model, [tf.TensorSpec((1, *model.input_shape[1:]))])


def application(name: str, size: int = 224) -> Network:
    build = getattr(tf.keras.applications, name)
    return seeded(build(weights=None, input_shape=(size, size, 3), classifier_activation=None))


def unet() -> Network:
    def level(x: Any, width: int) -> Any:
        def twice(y: Any) -> Any:
            y = layers.Conv2D(width, 3, padding="same", activation="relu")(y)
            return layers.Conv2D(width, 3, padding="same", activation="relu")(y)

        skip = twice(x)
        if width == 128:
            return skip
        below = layers.Conv2DTranspose(width, 2, 2)(level(layers.MaxPooling2D()(skip), 2 * width))
        return twice(layers.Concatenate()([below, skip]))

    image = layers.Input((128, 128, 3))
    return seeded(tf.keras.Model(image, layers.Conv2D(3, 1)(level(image, 16))))


def lstm() -> Network:
    frames = layers.Input((100, 80))
    states = layers.LSTM(256)(layers.LSTM(256, return_sequences=True)(frames))
    return seeded(tf.keras.Model(frames, layers.Dense(12)(states)))


def text_encoder(model: Any) -> Network:
    inputs = [tf.TensorSpec((1, TOKENS), tf.int32)] * 2
    return Network(model, lambda ids, mask: model(ids, attention_mask=mask)[0], inputs)


def minilm() -> Network:
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    return text_encoder(transformers.TFBertModel(transformers.BertConfig(**sizes)))


def distilbert() -> Network:
    config = transformers.DistilBertConfig()
    return text_encoder(transformers.TFDistilBertForSequenceClassification(config))


def vit() -> Network:
    model = transformers.TFViTForImageClassification(transformers.ViTConfig(num_labels=1000))
    return Network(model, lambda image: model(image)[0], [tf.TensorSpec((1, 3, 224, 224))])


def whisper_encoder() -> Network:
    encoder = transformers.TFWhisperModel(transformers.WhisperConfig()).get_encoder()
    return Network(encoder, lambda mels: encoder(mels)[0], [tf.TensorSpec((1, 80, 3000))])


NETWORKS: dict[str, Callable[[], Network]] = {
    "convnext_tiny": functools.partial(application, "ConvNeXtTiny"),
    "distilbert": distilbert,
    "efficientnet_v2_b0": functools.partial(application, "EfficientNetV2B0"),
    "inception_v3": functools.partial(application, "InceptionV3", 299),
    "lstm": lstm,
    "minilm": minilm,
    "mobilenet_v1": functools.partial(application, "MobileNet"),
    "mobilenet_v2": functools.partial(application, "MobileNetV2"),
    "mobilenet_v3_small": functools.partial(application, "MobileNetV3Small"),
    "resnet50": functools.partial(application, "ResNet50"),
    "unet": unet,
    "vit": vit,
    "whisper_encoder": whisper_encoder,
}
# TensorFlow's converter cannot calibrate its loops.
WITHOUT_INT8 = ("lstm",)


def sample_of(spec: tf.TensorSpec) -> Any:
    random = np.random.default_rng(0)
    if spec.dtype.is_integer:
        return random.integers(0, 2, spec.shape, np.int32)
    return random.uniform(-1, 1, spec.shape).astype(np.float32)


def write_files(name: str, folder: pathlib.Path) -> None:
    tf.keras.utils.set_random_seed(0)
    network = NETWORKS[name]()
    sample = [sample_of(spec) for spec in network.inputs]
    network.call(*sample)  # makes the weights
    holder = tf.Module()
    holder.weights = [getattr(weight, "_value", weight) for weight in network.model.variables]
    function = tf.function(lambda *inputs: network.call(*inputs), autograph=False)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as saved:
        tf.saved_model.save(holder, saved, function.get_concrete_function(*network.inputs))
        for kind in ["float", "dynamic"] + ["int8"] * (name not in WITHOUT_INT8):
            converter = tf.lite.TFLiteConverter.from_saved_model(saved)
            converter.optimizations = [] if kind == "float" else [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = (lambda: [sample]) if kind == "int8" else None
            (folder / f"{kind}.tflite").write_bytes(converter.convert())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=NETWORKS)
    options = parser.parse_args()
    for name in options.only:
        write_files(name, options.folder / name)


if __name__ == "__main__":
    main()
