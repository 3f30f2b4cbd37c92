#!/usr/bin/env python3
"""Writes converter/tensorflow/op_outputs.inc: the types of the outputs of TensorFlow's ops."""

import collections
import pathlib
import re
import textwrap
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.python.client import pywrap_tf_session as session

TARGET = pathlib.Path(__file__).resolve().parent.parent / "converter/tensorflow/op_outputs.inc"
# No graph that runs on a phone is cut at one of these.
LEFT_OUT = re.compile(r"^_|Dataset|TPU|Xla|Mkl|Collective|Nccl|Apply|Accumulator|BoostedTrees")


def spelled(op: Any, argument: Any) -> str:
    """One output argument, in the notation that op_outputs.cc describes."""
    key = argument.type_attr or argument.type_list_attr
    text: str = key or types_pb2.DataType.Name(argument.type)
    for attribute in op.attr:
        if attribute.name == key and attribute.default_value.type:
            text += "=" + types_pb2.DataType.Name(attribute.default_value.type)
    if argument.number_attr:
        text += "*" + argument.number_attr
    return f"{argument.name}:{text}" if len(op.output_arg) > 1 else text


def main() -> None:
    registry = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList()))
    groups = collections.defaultdict(list)
    for op in registry.op:
        if op.output_arg and not LEFT_OUT.search(op.name):
            groups[" ".join(spelled(op, argument) for argument in op.output_arg)].append(op.name)
    lines = [f"// Written by scripts/record_op_outputs.py from TensorFlow {tf.__version__}."]
    for outputs, ops in sorted(groups.items()):
        names = textwrap.wrap(" ".join(sorted(ops)), 94, drop_whitespace=False)
        lines.append(f'{{"{outputs}",\n' + "\n".join(f' "{part}"' for part in names) + "},")
    TARGET.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
