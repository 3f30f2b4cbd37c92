#!/usr/bin/env python3
"""Builds the small models in testdata/recorded, and records TensorFlow's outputs for them."""

import json
import os
import shutil

from recording import control_flow, ops, patterns, sources  # noqa: F401 (they add the cases)
from recording.recorder import CASES, TARGET


def main() -> None:
    shutil.rmtree(TARGET, ignore_errors=True)
    listing = {}
    for name, record in CASES.items():
        (TARGET / name).mkdir(parents=True)
        os.chdir(TARGET / name)  # so that no file holds an absolute path
        listing[name] = record()
    lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in listing.items()]
    (TARGET / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
