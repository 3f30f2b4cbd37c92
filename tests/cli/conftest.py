"""Fixtures that several files share."""

import numpy as np
import pytest
from fashion import fashion
from harness import FASHION, pare


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    path = tmp_path_factory.mktemp("dense") / "dense.tflite"
    pare("convert", FASHION / "model.ckpt.meta", "-o", path)
    return path


@pytest.fixture(scope="module")
def data(dense):
    """--data and --labels; the first two items leave the labels out."""
    images, labels = fashion("train", 3000)
    np.save(dense.parent / "images.npy", images)
    np.save(dense.parent / "labels.npy", labels)
    return ["--data", dense.parent / "images.npy", "--labels", dense.parent / "labels.npy"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"
