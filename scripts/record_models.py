#!/usr/bin/env python3
"""Saves small Keras models and SavedModels in one archive, with the outputs that they give.

It needs keras, tf-keras, tensorflow-model-optimization and scipy. To check another release of Keras 3, install it, record with --only '*.keras3*' to another file,
and run tests/cli/test_keras.py with PARE_RECORDED_MODELS set to that.
"""

import argparse
import fnmatch
import os
import pathlib
import sys
import tarfile
import tempfile

from recording import keras_layers, keras_models, keras_ops, stateful  # noqa: F401 (they add cases)
from recording.whole_models import CASES

TARGET = pathlib.Path(__file__).resolve().parents[1] / "testdata/models.tar.xz"


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mtime = entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the cases' names")
    parser.add_argument("-o", type=pathlib.Path, default=TARGET, dest="target")
    options = parser.parse_args()
    failed = []
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(options.target, "w:xz") as archive:
        for name in fnmatch.filter(CASES, options.only):
            os.mkdir(f"{scratch}/{name}")
            os.chdir(f"{scratch}/{name}")  # so that no file holds an absolute path
            try:
                CASES[name]()
                archive.add(".", name, filter=anonymous)
            except Exception as error:  # an older Keras lacks some layers
                failed.append(f"{name}: {' '.join(str(error).split())[:300]}")
    sys.exit("\n".join(failed) or None)


if __name__ == "__main__":
    main()
