"""Reads Fashion-MNIST (Zalando Research, MIT licence) from Debian's dataset-fashion-mnist."""

import gzip
import pathlib

import numpy as np
import numpy.typing as npt

FOLDER = pathlib.Path("/usr/share/datasets/fashion-mnist")


def load(split: str) -> tuple[npt.NDArray[np.float32], npt.NDArray[np.int64]]:
    """Images in [0, 1], shaped [N, 28, 28, 1], and labels of the "train" or "t10k" split."""
    pixels = gzip.decompress((FOLDER / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FOLDER / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 28, 28, 1)
    return (
        (images / 255).astype(np.float32),
        np.frombuffer(labels, np.uint8, offset=8).astype(np.int64),
    )
