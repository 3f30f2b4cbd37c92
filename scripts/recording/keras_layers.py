"""Each of Keras's layers, with the settings that change what it computes."""

import importlib
from typing import Any

import numpy as np

from recording.whole_models import KERAS2, KERAS3, WORDS, keras_case, side_by_side

FIRST = {"data_format": "channels_first"}
SEQUENCES = {"return_sequences": True}


@keras_case()
def dense(k: Any) -> Any:
    n = k.layers
    return side_by_side(
        k,
        (3, 4),
        n.Dense(5, "relu"),
        n.Dense(2, use_bias=False),
        n.Identity(),
        n.EinsumDense("abc,cde->abde", (None, 2, 3), "tanh", bias_axes="de"),
        n.EinsumDense("abc,cd->abd", (3, 2), bias_axes="b"),
        n.EinsumDense("...c,cd->...d", 2, bias_axes="d"),
        n.EinsumDense("ab...,bc->ac...", 2, bias_axes="c"),
        n.Dense(2, n.LeakyReLU(0.4)),
        n.TimeDistributed(n.Dense(2)),
        n.SpectralNormalization(n.Dense(2)),
    )


@keras_case(KERAS3)
def newer_core(k: Any) -> Any:
    n = k.layers
    ids = k.Input((5,), dtype="int32", name="padded")
    tied, untied = (
        n.ReversibleEmbedding(7, 4),
        n.ReversibleEmbedding(7, 4, False, logit_soft_cap=2.0),
    )
    x = tied(ids)
    outputs = [tied(x, reverse=True), untied(untied(ids), reverse=True), n.RMSNormalization()(x)]
    return k.Model(ids, [*outputs, n.TernaryDense(3)(x), n.TernaryDense(3, threshold=0.2)(x)])


@keras_case(KERAS2)
def retired(k: Any) -> Any:
    n = k.layers
    return side_by_side(
        k,
        (6, 5, 2),
        n.LocallyConnected2D(3, (2, 3), (2, 1), activation="tanh"),
        lambda x: n.LocallyConnected1D(2, 3, 2)(n.Reshape((6, 10))(x)),
        lambda x: n.experimental.RandomFourierFeatures(4, scale=2.0, trainable=True)(
            n.Flatten()(x)
        ),
        n.ThresholdedReLU(0.5),
        n.RandomHeight(0.2),
        n.RandomWidth(0.2),
        n.RandomCrop(3, 4),
        n.experimental.SyncBatchNormalization(),
        n.BatchNormalization(axis=[1, 3]),
    )


@keras_case("keras2_h5")
def graph_op_of_tensorflow_2_3(k: Any) -> Any:
    layer = importlib.import_module("tf_keras.src.engine.base_layer").TensorFlowOpLayer
    node = {"name": "less", "op": "Sub", "input": ["a", "b"], "attr": {"T": {"type": "DT_FLOAT"}}}
    x = k.Input((3,))
    return k.Model(x, layer(node, "less", {0: np.array([1, 2, 3], np.float32)})([x]))


@keras_case()
def activations(k: Any) -> Any:
    n = k.layers
    names = "linear relu elu selu gelu sigmoid hard_sigmoid swish mish tanh softplus softsign"
    return side_by_side(
        k,
        (3, 4),
        *(n.Activation(name) for name in [*names.split(), "exponential", "softmax"]),
        n.ReLU(),
        n.ReLU(6),
        n.ReLU(0.7),
        n.ReLU(None, 0.1),
        n.ReLU(1.5, 0.2, 0.5),
        n.LeakyReLU(),
        n.ELU(0.5),
        n.PReLU(),
        n.PReLU(shared_axes=[1]),
        n.Softmax(),
        n.Softmax(1),
        n.Softmax([1, 2]),
    )


@keras_case("keras3")
def newer_activations(k: Any) -> Any:
    names = """relu6 leaky_relu celu glu log_sigmoid sparse_sigmoid silu hard_silu hard_tanh
        tanh_shrink soft_shrink hard_shrink sparse_plus squareplus log_softmax sparsemax"""
    return side_by_side(k, (3, 4), *(k.layers.Activation(name) for name in names.split()))


@keras_case()
def convolution_1d(k: Any) -> Any:
    n = k.layers
    return side_by_side(
        k,
        (9, 4),
        n.Conv1D(3, 3, 2, "same"),
        n.Conv1D(4, 3, padding="causal", dilation_rate=2, groups=2),
        n.DepthwiseConv1D(3, 2, depth_multiplier=2),
        n.SeparableConv1D(3, 2, padding="same", dilation_rate=2),
        n.Conv1DTranspose(2, 3, 2),
        n.Conv1DTranspose(2, 4, 3, "same"),
        n.Conv1DTranspose(2, 1, 2),
        n.MaxPooling1D(),
        n.AveragePooling1D(3, 2, "same"),
        n.GlobalMaxPooling1D(),
        n.GlobalAveragePooling1D(keepdims=True),
        n.ZeroPadding1D((1, 2)),
        n.Cropping1D((2, 0)),
        n.UpSampling1D(3),
    )


def image_layers(n: Any) -> list[Any]:
    return [
        n.Conv2D(3, (3, 2), (2, 1), "same", activation="relu"),
        n.Conv2D(2, 2, dilation_rate=(2, 3), use_bias=False),
        n.Conv2D(6, 3, groups=2),
        n.Conv2D(8, 3, groups=4),
        n.DepthwiseConv2D(3, 2, "same", 2),
        n.SeparableConv2D(3, 3, depth_multiplier=2),
        n.Conv2DTranspose(2, 3, 2),
        n.Conv2DTranspose(2, (4, 3), 2, "same"),
        n.MaxPooling2D(3, 2, "same"),
        n.AveragePooling2D((2, 3)),
        n.GlobalMaxPooling2D(keepdims=True),
        n.GlobalAveragePooling2D(),
        n.ZeroPadding2D(((0, 1), (2, 0))),
        n.Cropping2D(((1, 0), (1, 2))),
        n.UpSampling2D((2, 3)),
        n.UpSampling2D(interpolation="bilinear"),
        n.GroupNormalization(2),
        n.Flatten(),
        n.Reshape((-1, 2)),
        n.Permute((3, 1, 2)),
        n.Resizing(5, 4),
        n.CenterCrop(4, 5),
    ]


@keras_case()
def convolution_2d(k: Any) -> Any:
    padded = [
        k.layers.Conv2DTranspose(2, size, 3, mode, output_padding=(1, 2))
        for size, mode in [(3, "same"), (4, "valid")]
    ]
    return side_by_side(k, (7, 6, 4), *image_layers(k.layers), *padded)


@keras_case("keras3")
def open_image_size(k: Any) -> Any:
    return side_by_side(k, (None, None, 4), *image_layers(k.layers))


@keras_case()
def convolution_3d(k: Any) -> Any:
    n = k.layers
    return side_by_side(
        k,
        (4, 5, 3, 2),
        n.Conv3D(3, (2, 3, 1), (2, 1, 2), "same"),
        n.Conv3D(4, 2, groups=2),
        n.Conv3DTranspose(2, 2, (2, 1, 2)),
        n.Conv3DTranspose(1, 3, 2, "same"),
        n.MaxPooling3D(),
        n.AveragePooling3D((3, 2, 2), 2, "same"),
        n.GlobalMaxPooling3D(),
        n.GlobalAveragePooling3D(),
        n.ZeroPadding3D((1, 0, 2)),
        n.Cropping3D(((1, 0), (0, 2), (1, 1))),
        n.UpSampling3D((1, 2, 3)),
        n.TimeDistributed(n.Conv2D(2, 2)),
        n.SpatialDropout3D(0.5),
    )


@keras_case("keras3")
def channels_first(k: Any) -> Any:
    n = k.layers
    return side_by_side(
        k,
        (2, 6, 5),
        n.Conv2D(3, 3, **FIRST),
        n.DepthwiseConv2D(2, **FIRST),
        n.MaxPooling2D(**FIRST),
        n.AveragePooling2D(2, **FIRST),
        n.GlobalAveragePooling2D(keepdims=True, **FIRST),
        n.Flatten(**FIRST),
        n.ZeroPadding2D(((1, 0), (0, 2)), **FIRST),
        n.Cropping2D(((1, 0), (0, 2)), **FIRST),
        n.UpSampling2D(**FIRST),
        n.BatchNormalization(1),
        n.GroupNormalization(1, 1),
        n.Resizing(3, 7, **FIRST),
        n.CenterCrop(3, 2, **FIRST),
    )


@keras_case("keras3")
def adaptive_pooling(k: Any) -> Any:
    inputs = [k.Input(shape) for shape in [(7, 2), (6, 7, 2), (4, 5, 3, 2)]]
    outputs = [
        getattr(k.layers, f"Adaptive{kind}Pooling{len(x.shape) - 2}D")(size)(x)
        for kind in ("Max", "Average")
        for x, size in zip(inputs, [3, (2, 4), (2, 3, 2)], strict=True)
    ]
    return k.Model(inputs, outputs)


@keras_case()
def normalization(k: Any) -> Any:
    n = k.layers
    adapted = [n.Normalization(), n.Normalization(None), n.Normalization((1, 2), invert=True)]
    return side_by_side(
        k,
        (3, 4),
        n.BatchNormalization(),
        n.BatchNormalization(1, center=False),
        n.BatchNormalization(scale=False, trainable=False),
        n.LayerNormalization(),
        n.LayerNormalization([1, 2], 1e-5),
        n.LayerNormalization(1, center=False, scale=False),
        n.GroupNormalization(-1),
        n.GroupNormalization(2, center=False),
        n.UnitNormalization(),
        n.UnitNormalization([1, 2]),
        *adapted,
        n.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]),
        n.Normalization(1, mean=[1, 2, 3], variance=[1, 2, 0.5]),
        n.Rescaling(0.5, -1),
        n.Rescaling([1, 2, 3, 4]),
    )


@keras_case()
def merging(k: Any) -> Any:
    n = k.layers
    a, b, row = k.Input((3, 4)), k.Input((3, 4)), k.Input((4,))
    kinds = [n.Add, n.Multiply, n.Average, n.Maximum, n.Minimum]
    outputs = [kind()([a, b, row]) for kind in kinds] + [
        n.Subtract()([a, b]),
        n.RepeatVector(2)(row),
    ]
    outputs += [
        n.Concatenate()([a, b]),
        n.Concatenate(1)([b, a]),
        n.Dot(1)([a, b]),
        n.Dot(-1, normalize=True)([a, b]),
    ]
    return k.Model([a, b, row], [*outputs, n.Dot((2, 1))([a, row]), n.Dot(1)([row, row])])


@keras_case("keras3 keras2_h5")
def merged_masks(k: Any) -> Any:
    n = k.layers
    inputs = [k.Input((6,), dtype="int32", name=f"padded{i}") for i in range(2)]
    a, b = (n.Embedding(7, 4, mask_zero=True)(x) for x in inputs)
    plain = n.Embedding(7, 4)(inputs[0])
    merged = [
        kind()([a, b])
        for kind in (n.Add, n.Multiply, n.Maximum, n.Minimum, n.Average, n.Concatenate)
    ]
    merged += [n.Add()([a, plain]), n.Concatenate()([a, plain]), n.Concatenate(1)([a, b])]
    merged += [
        n.Dropout(0.1)(n.LayerNormalization()(n.Dense(3)(a))),
        n.Conv1D(2, 1)(a),
        n.TimeDistributed(n.Dense(2))(a),
    ]
    return k.Model(
        inputs, [*merged, *(n.SimpleRNN(2)(x) for x in merged), n.GlobalAveragePooling1D()(a)]
    )


def recurrent_layers(n: Any) -> list[Any]:
    return [
        n.SimpleRNN(3, "relu", **SEQUENCES),
        n.LSTM(3, return_state=True, **SEQUENCES),
        n.LSTM(2, use_bias=False, go_backwards=True),
        n.LSTM(2, "softsign", "hard_sigmoid", dropout=0.1),
        n.GRU(3, **SEQUENCES),
        n.GRU(2, reset_after=False, go_backwards=True, **SEQUENCES),
        n.GRU(2, use_bias=False, return_state=True),
        n.RNN(n.SimpleRNNCell(2), zero_output_for_mask=True, **SEQUENCES),
        n.RNN([n.LSTMCell(3), n.GRUCell(2)], return_state=True),
        n.Bidirectional(n.LSTM(2, **SEQUENCES)),
        n.Bidirectional(n.GRU(2), "sum"),
        n.Bidirectional(n.SimpleRNN(2, **SEQUENCES), "ave"),
        n.Bidirectional(
            n.GRU(2, **SEQUENCES), "mul", backward_layer=n.LSTM(2, go_backwards=True, **SEQUENCES)
        ),
    ]


@keras_case()
def recurrent(k: Any) -> Any:
    n = k.layers
    both = [n.Bidirectional(n.LSTM(2, return_state=True)), n.Bidirectional(n.GRU(2), None)]
    return side_by_side(k, (5, 3), *recurrent_layers(n), *both)


def masked_recurrent(k: Any, steps: int | None) -> Any:
    x = k.Input((steps, 3), name="padded")
    masked = k.layers.Masking()(x)
    outputs = [layer(masked) for layer in recurrent_layers(k.layers)]
    outputs += [k.layers.GRU(2)(outputs[place]) for place in (0, 9)]
    return k.Model(x, [y for output in outputs for y in flattened(output)])


def flattened(nested: Any) -> list[Any]:
    return (
        [y for item in nested for y in flattened(item)]
        if isinstance(nested, list | tuple)
        else [nested]
    )


@keras_case("keras3 keras2_h5")
def recurrent_with_mask(k: Any) -> Any:
    return masked_recurrent(k, 6)


@keras_case("keras3 keras2")
def recurrent_of_any_length(k: Any) -> Any:
    return masked_recurrent(k, None)


@keras_case("keras3")
def recurrent_too_long_to_unroll(k: Any) -> Any:
    return side_by_side(k, (70, 2), k.layers.LSTM(2), k.layers.GRU(2, **SEQUENCES))


@keras_case()
def encoder_and_decoder(k: Any) -> Any:
    n = k.layers
    source, target = (k.Input((6,), dtype="int32", name=f"padded{i}") for i in range(2))
    embed = n.Embedding(7, 3, mask_zero=True)
    _, *state = n.LSTM(2, return_state=True)(embed(source))
    decoded = n.LSTM(2, **SEQUENCES)(embed(target), initial_state=state)
    both = n.Bidirectional(n.GRU(2, **SEQUENCES))(embed(target), initial_state=state)
    return k.Model([source, target], [decoded, both])


@keras_case("keras3")
def cells_called_once(k: Any) -> Any:
    n = k.layers
    x, h, c = k.Input((3,)), k.Input((2,)), k.Input((2,))
    return k.Model(
        [x, h, c],
        flattened([n.LSTMCell(2)(x, [h, c]), n.GRUCell(2)(x, [h]), n.SimpleRNNCell(2)(x, [h])]),
    )


@keras_case("keras3 keras2_h5")
def convolutional_lstm(k: Any) -> Any:
    n = k.layers
    inputs = [k.Input(shape) for shape in [(3, 5, 2), (3, 5, 4, 2), (2, 3, 3, 3, 1)]]
    layers = [
        n.ConvLSTM1D(2, 3, 2, **SEQUENCES),
        n.ConvLSTM2D(2, (3, 2), padding="same", return_state=True),
        n.ConvLSTM3D(1, 2, go_backwards=True),
    ]
    return k.Model(inputs, flattened([layer(x) for layer, x in zip(layers, inputs, strict=True)]))


@keras_case(streams=True)
def stateful(k: Any) -> Any:
    n = k.layers
    layers = [
        n.LSTM(3, stateful=True),
        n.GRU(2, stateful=True, **SEQUENCES),
        n.Bidirectional(n.SimpleRNN(2, stateful=True)),
    ]
    return side_by_side(k, (2, 3), *layers, batch_size=2)


@keras_case()
def attention(k: Any) -> Any:
    n = k.layers
    query, value, key = k.Input((4, 6)), k.Input((5, 6)), k.Input((5, 6))
    mask, image = k.Input((4, 5), dtype="bool"), k.Input((3, 2, 4))
    heads = n.MultiHeadAttention
    outputs = [
        heads(2, 3)(query, query, use_causal_mask=True),
        heads(2, 2, 3, output_shape=(2, 3), use_bias=False)(query, value, key),
        heads(3, 2, dropout=0.1)(query, value, attention_mask=mask, return_attention_scores=True),
        heads(2, 2)(image, image, return_attention_scores=True),
        heads(2, 2, attention_axes=2)(image, image),
        n.Attention()([query, value]),
        n.Attention(use_scale=True)([query, query], use_causal_mask=True),
        n.Attention(use_scale=True, score_mode="concat")(
            [query, value, key], return_attention_scores=True
        ),
        n.AdditiveAttention()([query, value]),
        n.Softmax()(n.Dense(5)(query), mask=mask),
    ]
    return k.Model([query, value, key, mask, image], flattened(outputs))


@keras_case("keras3")
def single_head_attention_with_masks(k: Any) -> Any:
    n = k.layers
    inputs = [k.Input((size,), dtype="int32", name=f"padded{size}") for size in (6, 7)]
    query, value = (n.Embedding(7, 4, mask_zero=True)(x) for x in inputs)
    return k.Model(
        inputs, [n.Attention()([query, value]), n.Attention()([query, query], use_causal_mask=True)]
    )


@keras_case("keras3 keras2_h5")
def attention_with_masks(k: Any) -> Any:
    n = k.layers
    inputs = [k.Input((size,), dtype="int32", name=f"padded{size}") for size in (6, 7)]
    query, value = (n.Embedding(7, 4, mask_zero=True)(x) for x in inputs)
    outputs = [
        n.MultiHeadAttention(2, 2)(query, value),
        n.MultiHeadAttention(2, 2, dropout=0.1)(query, query, use_causal_mask=True),
        n.Attention()([query, value]),
        n.AdditiveAttention(use_scale=False)([query, query], use_causal_mask=True),
    ]
    outputs.append(n.Add()([query, outputs[0]]))
    return k.Model(inputs, [*outputs, *(n.GlobalAveragePooling1D()(x) for x in outputs)])


@keras_case(KERAS3)
def grouped_attention(k: Any) -> Any:
    query, value = k.Input((4, 6)), k.Input((5, 6))
    grouped = k.layers.GroupQueryAttention
    return k.Model(
        [query, value],
        [
            grouped(3, 4, 2)(query, value),
            grouped(2, 2, 1, use_bias=False)(query, query, use_causal_mask=True),
        ],
    )


@keras_case(KERAS3)
def gated_and_windowed_attention(k: Any) -> Any:
    heads = k.layers.MultiHeadAttention(2, 2, use_gate=True, sliding_window=2)
    grouped = k.layers.GroupQueryAttention(2, 4, 2, use_gate=True, sliding_window=3)
    return side_by_side(
        k, (5, 4), lambda x: heads(x, x), lambda x: grouped(x, x, use_causal_mask=True)
    )


@keras_case("keras3 keras2")
def resizing(k: Any) -> Any:
    n = k.layers
    methods = ["nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"]
    return side_by_side(
        k,
        (9, 12, 2),
        *(n.Resizing(5, 14, method) for method in methods),
        n.Resizing(4, 4, crop_to_aspect_ratio=True),
        n.CenterCrop(4, 7),
        n.CenterCrop(10, 6),
        n.UpSampling2D(interpolation="bicubic"),
        name="pixels",
    )


@keras_case("keras3")
def newer_images(k: Any) -> Any:
    n = k.layers
    return side_by_side(
        k,
        (9, 12, 2),
        n.Resizing(4, 5, antialias=True),
        n.Resizing(4, 5, "bicubic", antialias=True),
        n.Resizing(6, 6, pad_to_aspect_ratio=True, fill_value=9),
        n.AutoContrast(),
        n.RandomCrop(9, 12),
        n.ContrastLimitedAdaptiveHistogramEqualization(tile_grid_size=(2, 3)),
        n.Pipeline([n.Rescaling(0.5), n.RandomFlip(), n.LayerNormalization()]),
        name="pixels",
    )


@keras_case("keras3 keras2 keras2_h5")
def dropout_and_augmentation(k: Any) -> Any:
    n = k.layers
    layers = [
        n.Dropout(0.5),
        n.SpatialDropout2D(0.5),
        n.AlphaDropout(0.5),
        n.GaussianDropout(0.5),
        n.GaussianNoise(0.5),
        n.ActivityRegularization(0.1),
        n.RandomFlip(),
        n.RandomRotation(0.1),
        n.RandomZoom(0.2),
        n.RandomTranslation(0.1, 0.1),
        n.RandomContrast(0.2),
        n.RandomBrightness(0.2),
        n.Reshape((20, 3)),
        n.SpatialDropout1D(0.5),
        n.Dense(2),
    ]
    return k.Sequential([k.Input((4, 5, 3), name="pixels"), *layers])


@keras_case("keras3")
def newer_augmentation(k: Any) -> Any:
    names = """AugMix CutMix MixUp Mosaic RandAugment Equalization Solarization RandomColorJitter
        RandomElasticTransform RandomErasing RandomGaussianBlur RandomGrayscale RandomInvert
        RandomPerspective RandomShear"""
    with_factor = ["RandomColorDegeneration", "RandomHue", "RandomSaturation", "RandomSharpness"]
    n = k.layers
    layers = [getattr(n, name)() for name in names.split()] + [
        getattr(n, name)(0.5) for name in with_factor
    ]
    layers += [n.RandomPosterization(4), n.MaxNumBoundingBoxes(2)]
    return side_by_side(k, (4, 4, 3), n.Pipeline([*layers, n.Rescaling(0.5)]), name="pixels")


@keras_case("keras3", tolerance=1e-3)
def audio(k: Any) -> Any:
    n = k.layers
    modes = ["log", "magnitude", "psd", "real", "imag", "stft"]
    return side_by_side(
        k,
        (60, 2),
        *(n.STFTSpectrogram(mode, 12, 5) for mode in modes),
        n.STFTSpectrogram("log", 8, padding="same", expand_dims=True, window="hamming"),
        lambda x: n.MelSpectrogram(32, 9, 21, num_mel_bins=5, top_db=20)(x[..., 0]),
        lambda x: n.MelSpectrogram(
            24, 8, window="hamming", num_mel_bins=4, power_to_db=False, mag_exp=1.0, max_freq=6000
        )(x[..., 1]),
    )


@keras_case()
def categories(k: Any) -> Any:
    n = k.layers
    ids, one, real = k.Input((4,), dtype="int64"), k.Input((1,), dtype="int32"), k.Input((3,))
    outputs = [
        n.CategoryEncoding(7, mode)(x)
        for mode, x in [("multi_hot", ids), ("count", ids), ("one_hot", one)]
    ]
    outputs += [
        n.Discretization([-1, 0.01, 0.5], output_mode=mode)(real) for mode in ("int", "count")
    ]
    settings: list[dict[str, Any]] = [
        {},
        {"num_oov_indices": 3, "mask_token": 2},
        {"invert": True},
        {"output_mode": "multi_hot"},
    ]
    outputs += [n.IntegerLookup(vocabulary=[5, 1, 10**10, 3], **chosen)(ids) for chosen in settings]
    return k.Model([ids, one, real], outputs)


@keras_case()
def vocabularies(k: Any) -> Any:
    n = k.layers
    words = k.Input((4,), dtype="string")
    settings: list[dict[str, Any]] = [
        {},
        {"mask_token": ""},
        {"output_mode": "count", "mask_token": ""},
        {"output_mode": "multi_hot", "max_tokens": 8, "pad_to_max_tokens": True},
    ]
    outputs = [n.StringLookup(vocabulary=WORDS[:4], **chosen)(words) for chosen in settings]
    back = n.StringLookup(vocabulary=WORDS[:3], mask_token="", invert=True)(outputs[1])
    return k.Model(words, [*outputs, back, n.Embedding(5, 2)(outputs[0])])


@keras_case(KERAS3)
def weighted_vocabulary(k: Any) -> Any:
    lookup = k.layers.StringLookup(
        vocabulary=WORDS[:3], output_mode="tf_idf", idf_weights=[0.5, 1, 3]
    )
    return side_by_side(k, (4,), lookup, dtype="string")


@keras_case("keras3 keras2")
def adapted_vocabularies(k: Any) -> Any:
    words, ids = k.Input((4,), dtype="string"), k.Input((4,), dtype="int64")
    for_words, for_ids = k.layers.StringLookup(), k.layers.IntegerLookup(mask_token=4)
    for_words.adapt(["blue", "red", "blue"])
    for_ids.adapt(np.array([6, 2, 2, 5]))
    return k.Model([words, ids], [for_words(words), for_ids(ids)])
