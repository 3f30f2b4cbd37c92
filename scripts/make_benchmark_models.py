"""Writes float32 MobileNet v1, v2 and InceptionV3 with seeded weights. Needs TensorFlow."""

import argparse
import pathlib
from typing import Any

import numpy as np
import tensorflow as tf

NETWORKS = {
    "mobilenet_v1": "MobileNet",
    "mobilenet_v2": "MobileNetV2",
    "inception_v3": "InceptionV3",
}


def seeded(network: Any) -> Any:
    """Keras's own initial weights let activations vanish, which would spoil quantization."""
    random = np.random.default_rng(0)
    for layer in network.layers:
        values = layer.get_weights()
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            values[-2] = random.normal(0, 0.1, values[-2].shape)
        elif values:
            depthwise = isinstance(layer, tf.keras.layers.DepthwiseConv2D)
            fan_in = np.prod(values[0].shape[: 2 if depthwise else -1])
            values[0] = random.normal(0, np.sqrt(2 / fan_in), values[0].shape)
        layer.set_weights(values)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    folder = parser.parse_args().folder
    for name, constructor in NETWORKS.items():
        network = seeded(getattr(tf.keras.applications, constructor)(weights=None))
        image = tf.keras.Input(network.input_shape[1:], batch_size=1)
        converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(image, network(image)))
        (folder / f"{name}.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
