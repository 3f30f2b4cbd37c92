#!/usr/bin/env python3
"""Trains testdata/fashion_mnist: a small MobileNet as a TF1 training graph and a checkpoint."""

import pathlib
from typing import Any

import fashion_mnist
import numpy as np
import tensorflow.compat.v1 as tf

TARGET = pathlib.Path(__file__).resolve().parent.parent / "testdata/fashion_mnist"
BLOCKS = ((1, 64), (2, 128), (1, 128), (2, 256), (1, 256))  # depthwise stride, output channels
BATCH = 128
EPOCHS = 8
RECORDED_SAMPLES = 16


def weights(shape: list[int]) -> Any:
    return tf.get_variable("weights", shape, initializer=tf.variance_scaling_initializer())


def batch_norm_relu6(x: Any, is_training: Any) -> Any:
    def variable(name: str, value: float, trainable: bool) -> Any:
        start = tf.constant_initializer(value)
        return tf.get_variable(name, x.shape[-1:], initializer=start, trainable=trainable)

    gamma, beta = variable("gamma", 1, True), variable("beta", 0, True)
    moving = variable("moving_mean", 0, False), variable("moving_variance", 1, False)
    y, *statistics = tf.cond(
        is_training,
        lambda: tf.nn.fused_batch_norm(x, gamma, beta),
        lambda: tf.nn.fused_batch_norm(x, gamma, beta, *moving, is_training=False),
    )
    for average, value in zip(moving, statistics, strict=True):
        update = tf.assign_sub(average, 0.02 * (average - value))
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update)
    return tf.nn.relu6(y)


def network(images: Any, is_training: Any) -> Any:
    with tf.variable_scope("stem"):
        x = tf.nn.conv2d(images, weights([3, 3, 1, 32]), 2, "SAME")
        x = batch_norm_relu6(x, is_training)
    for index, (stride, channels) in enumerate(BLOCKS, 1):
        depth = int(x.shape[-1])
        with tf.variable_scope(f"block{index}/depthwise"):
            strides = [1, stride, stride, 1]
            x = tf.nn.depthwise_conv2d(x, weights([3, 3, depth, 1]), strides, "SAME")
            x = batch_norm_relu6(x, is_training)
        with tf.variable_scope(f"block{index}/pointwise"):
            x = tf.nn.conv2d(x, weights([1, 1, depth, channels]), 1, "SAME")
            x = batch_norm_relu6(x, is_training)
    with tf.variable_scope("classifier"):
        features = tf.squeeze(tf.nn.avg_pool(x, 4, 1, "VALID"), [1, 2])
        bias = tf.get_variable("bias", [10], initializer=tf.zeros_initializer())
        return tf.nn.bias_add(tf.matmul(features, weights([BLOCKS[-1][1], 10])), bias)


def main() -> None:
    tf.disable_v2_behavior()
    tf.set_random_seed(1)
    train_images, train_labels = fashion_mnist.load("train")
    test_images, test_labels = fashion_mnist.load("t10k")
    steps_per_epoch = len(train_images) // BATCH

    images = tf.placeholder(tf.float32, [None, 28, 28, 1], name="images")
    labels = tf.placeholder(tf.int64, [None], name="labels")
    is_training = tf.placeholder_with_default(False, [], name="is_training")
    logits = network(images, is_training)
    probabilities = tf.nn.softmax(logits, name="probabilities")
    saver = tf.train.Saver(save_relative_paths=True)  # before the optimizer: no slots are stored

    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    loss += 2e-4 * tf.add_n([tf.nn.l2_loss(v) for v in tf.trainable_variables(".*weights")])
    step = tf.train.get_or_create_global_step()
    rate = tf.train.cosine_decay(0.1, step, EPOCHS * steps_per_epoch)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train = tf.train.MomentumOptimizer(rate, 0.9).minimize(loss, step)

    random = np.random.default_rng(1)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for epoch in range(1, EPOCHS + 1):
            order = random.permutation(len(train_images))[: steps_per_epoch * BATCH]
            for batch in order.reshape(-1, BATCH):
                feed = {images: train_images[batch], labels: train_labels[batch], is_training: True}
                session.run(train, feed)
            scores = session.run(probabilities, {images: test_images})
            print(
                f"epoch {epoch}: top-1 {np.mean(scores.argmax(1) == test_labels):.4f}", flush=True
            )
        TARGET.mkdir(parents=True, exist_ok=True)
        saver.save(session, str(TARGET / "model.ckpt"), strip_default_attrs=True)
    np.save(TARGET / "in0.npy", test_images[:RECORDED_SAMPLES])
    np.save(TARGET / "out0.npy", scores[:RECORDED_SAMPLES])


if __name__ == "__main__":
    main()
