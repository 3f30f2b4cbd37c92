#!/usr/bin/env python3
"""Saves small Keras models and SavedModels in one archive, with the outputs that they give.

It needs keras, tf-keras, tensorflow-model-optimization and scipy. With --older, it adds the cases
in which releases of Keras 3 differ, as the installed one computes them. To check all that such a
release has, record with --only '*.keras3*' to another file, and run tests/cli/test_keras.py with
PARE_RECORDED_MODELS set to that.
"""

import argparse
import fnmatch
import os
import pathlib
import shutil
import sys
import tarfile
import tempfile

import keras
from recording import keras_layers, keras_models, keras_ops, stateful  # noqa: F401 (they add cases)
from recording.whole_models import CASES

TARGET = pathlib.Path(__file__).resolve().parents[1] / "testdata/models.tar.xz"
CHANGED_BY_RELEASES = (
    "categories grouped_attention merged_masks newer_activations recurrent_with_mask array_ops"
    " attention_with_masks encoder_and_decoder dropout_and_augmentation"
)


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mtime = entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def record(case: str, folder: pathlib.Path) -> str | None:
    """Gives the cause if it fails, as it does where an older Keras lacks a layer."""
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # so that no file holds an absolute path
        try:
            CASES[case]()
        except Exception as error:
            return f"{case}: {' '.join(str(error).split())[:300]}"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(scratch, folder)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="a pattern for the cases to record anew")
    parser.add_argument("--older", action="store_true")
    parser.add_argument("-o", type=pathlib.Path, default=TARGET, dest="target")
    options = parser.parse_args()
    target = options.target.resolve()
    names = {case: case for case in fnmatch.filter(CASES, options.only)}
    if options.older:
        cases = [f"{name}.keras3" for name in CHANGED_BY_RELEASES.split()]
        names = {case: f"{case}_{keras.__version__}" for case in cases}
    with tempfile.TemporaryDirectory() as scratch:
        if target.exists():
            shutil.unpack_archive(target, scratch)
        failed = [record(case, pathlib.Path(scratch, name)) for case, name in names.items()]
        with tarfile.open(target, "w:xz") as archive:
            for folder in sorted(pathlib.Path(scratch).iterdir()):
                archive.add(folder, folder.name, filter=anonymous)
    sys.exit("\n".join(filter(None, failed)) or None)


if __name__ == "__main__":
    main()
