#!/usr/bin/env python3
"""Builds the small models in testdata/recorded, and records TensorFlow's outputs for them."""

import argparse
import json
import os
import shutil

from recording import (  # noqa: F401 (they add cases)
    control_flow,
    integer_files,
    mobile_networks,
    ops,
    patterns,
    pitfalls,
    signals_and_boxes,
    sources,
)
from recording.recorder import CASES, TARGET


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="record only these cases")
    names = parser.parse_args().names
    listing = json.loads((TARGET / "cases.json").read_text()) if names else {}
    for folder in [TARGET / name for name in names] or [TARGET]:
        shutil.rmtree(folder, ignore_errors=True)
    for name in names or CASES:
        (TARGET / name).mkdir(parents=True)
        os.chdir(TARGET / name)  # so that no file holds an absolute path
        listing[name] = CASES[name]()
    lines = [f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in listing.items()]
    (TARGET / "cases.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
