"""The ways in which Keras puts layers together, and TF-MOT's wrappers."""

import importlib
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
import tensorflow_model_optimization as mot
from tensorflow_model_optimization.python.core.quantization.keras import quantize_wrapper

from recording.whole_models import KERAS2, KERAS3, keras_case, side_by_side


def nested(k: Any, shares_with_inner: bool) -> Any:
    n = k.layers
    shared, inner = n.Dense(4), k.Input((4,))
    frozen_norm = n.BatchNormalization(trainable=False)
    first_inside = shared if shares_with_inner else n.Dense(4)
    functional = k.Model(inner, [n.Dense(4)(frozen_norm(first_inside(inner))), n.Dense(2)(inner)])
    tower = k.Sequential(
        [k.Input((4,)), n.BatchNormalization(), k.Sequential([n.Dense(4), n.LayerNormalization()])]
    )
    right, left = k.Input((4,), name="right"), k.Input((4,), name="left")
    first, side = functional(shared(right))
    second, _ = functional(tower(tower(first)))
    last, _ = functional(left)
    return k.Model([right, left], [second, side, last, tower(left), shared(left)])


@keras_case()
def nested_models(k: Any) -> Any:
    return nested(k, shares_with_inner=False)


# Keras 2 writes a broken .h5 file for this.
@keras_case("keras3 keras3_h5 keras2")
def layer_shared_with_inner_model(k: Any) -> Any:
    return nested(k, shares_with_inner=True)


@keras_case()
def partly_frozen(k: Any) -> Any:
    n = k.layers
    base = k.Sequential(
        [
            k.Input((4,)),
            *(kind() for _ in range(3) for kind in (lambda: n.Dense(4), n.BatchNormalization)),
        ]
    )
    base.trainable = False
    for layer in base.layers[-3:]:
        layer.trainable = True
    x = k.Input((4,))
    return k.Model(x, n.Dense(2)(base(x, training=False)))


@keras_case()
def sequential_without_input(k: Any) -> Any:
    model = k.Sequential([k.layers.Dense(3, "tanh"), k.layers.Dense(2)])
    model.build((None, 4))
    return model


@keras_case(KERAS3)
def keyed_by_dicts(k: Any) -> Any:
    inputs = {name: k.Input((size,), name=name) for name, size in [("z", 3), ("a", 2)]}
    return k.Model(
        inputs, {"later": k.layers.Dense(2)(inputs["a"]), "earlier": k.layers.Dense(4)(inputs["z"])}
    )


@keras_case("keras3 keras2")
def model_on_each_step(k: Any) -> Any:
    n = k.layers
    step = k.Sequential([k.Input((4, 2)), n.Conv1D(2, 2), n.BatchNormalization(), n.Flatten()])
    return side_by_side(k, (3, 4, 2), n.TimeDistributed(step))


@keras_case(tolerance=0.03)
def mixed_precision(k: Any) -> Any:
    types = ["mixed_float16", "mixed_bfloat16", "float16", "float64"]
    return side_by_side(k, (3, 4), *(k.layers.Dense(3, "tanh", dtype=name) for name in types))


@keras_case()
def layers_of_applications(k: Any) -> Any:
    convnext = importlib.import_module(f"{k.__name__}.src.applications.convnext")
    inception = importlib.import_module(f"{k.__name__}.src.applications.inception_resnet_v2")
    x = k.Input((3, 4))
    y = convnext.StochasticDepth(0.5)(convnext.LayerScale(1e-6, 4)(x))
    return k.Model(x, inception.CustomScaleLayer(0.17)([x, y]))


def small_network(k: Any) -> Any:
    n = k.layers
    x = k.Input((6, 6, 2))
    y = n.ReLU()(n.BatchNormalization()(n.Conv2D(4, 3)(x)))
    y = n.Add()([y, n.DepthwiseConv2D(3, padding="same", activation="relu")(y)])
    y = n.Activation("relu")(n.Dense(6)(n.Flatten()(n.AveragePooling2D()(y))))
    return k.Model(x, n.Dense(3, "softmax")(n.Dense(5, "tanh")(y)))


def with_random_masks(model: Any) -> Any:
    random = np.random.default_rng(0)
    for weight in model.weights:
        if "mask" in weight.name:
            weight.assign(tf.cast(random.uniform(size=weight.shape) < 0.5, weight.dtype))
    return model


@keras_case(KERAS2)
def pruned(k: Any) -> Any:
    return with_random_masks(mot.sparsity.keras.prune_low_magnitude(small_network(k)))


@keras_case("keras2")
def pruned_recurrent(k: Any) -> Any:
    n = k.layers
    inner = k.Sequential([k.Input((3,)), n.Dense(4), n.BatchNormalization(), n.Dense(2)])
    model = k.Sequential([k.Input((4,), dtype="int32"), n.Embedding(7, 3), n.LSTM(3), inner])
    return with_random_masks(mot.sparsity.keras.prune_low_magnitude(model))


@keras_case(KERAS2)
def clustered(k: Any) -> Any:
    return mot.clustering.keras.cluster_weights(small_network(k), 4)


# One value that lies at a rounding boundary may go either way.
@keras_case(KERAS2, tolerance=0.01)
def quantization_aware(k: Any) -> Any:
    return mot.quantization.keras.quantize_model(small_network(k))


@keras_case(KERAS2, tolerance=0.01)
def quantization_aware_by_the_first_wrapper(k: Any) -> Any:
    with mock.patch.object(quantize_wrapper, "QuantizeWrapperV2", quantize_wrapper.QuantizeWrapper):
        return mot.quantization.keras.quantize_model(small_network(k))


@keras_case("keras2", tolerance=0.02)
def quantization_aware_depthwise(k: Any) -> Any:
    n = k.layers
    layers = [n.DepthwiseConv2D(3, use_bias=False), n.BatchNormalization(), n.ReLU(6.0)]
    return mot.quantization.keras.quantize_model(k.Sequential([k.Input((6, 6, 8)), *layers]))
