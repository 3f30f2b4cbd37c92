"""Turns a function that builds a graph into a folder with the graph and its recorded values."""

import pathlib
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
TARGET = pathlib.Path(__file__).resolve().parents[2] / "testdata/recorded"

Entry = dict[str, Any]
# Each writes its files into the current folder, and returns its entry for cases.json.
CASES: dict[str, Callable[[], Entry]] = {}


class Maker:
    """Makes a graph's inputs and weights, from a seed that depends only on the case's name."""

    def __init__(self, name: str) -> None:
        self.random = np.random.default_rng(zlib.crc32(name.encode()))
        self.feeds: dict[Any, Any] = {}
        self.flags: list[str] = []

    def values(self, *shape: int, low: float = -1, high: float = 1) -> Any:
        return self.random.uniform(low, high, shape).astype(np.float32)

    def given(self, values: Any, dynamic: Sequence[int] = ()) -> Any:
        """An input. Axes in `dynamic` are converted as -1."""
        values = np.asarray(values)
        shape = [None if axis in dynamic else size for axis, size in enumerate(values.shape)]
        name = f"x{len(self.feeds)}"
        tensor = v1.placeholder(values.dtype, shape, name=name)
        self.feeds[tensor] = values
        self.flags += ["--input", f"{name}={','.join(str(size or -1) for size in shape)}"]
        return tensor

    def input(self, *shape: int, low: float = -1, high: float = 1) -> Any:
        return self.given(self.values(*shape, low=low, high=high))

    def weights(self, *shape: int, low: float = -1, high: float = 1) -> Any:
        return tf.constant(self.values(*shape, low=low, high=high))


def save_values(inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    arrays = {f"in{i}": values for i, values in enumerate(inputs)}
    arrays |= {f"out{i}": values for i, values in enumerate(outputs)}
    np.savez_compressed("values.npz", **arrays)


Build = Callable[[Maker], Any]


def graph_case(
    build: Build, name: str = "", ops: str | None = None, functional: bool = False
) -> None:
    """`build` returns one output or a dict of them. `ops` are those that Pare should emit."""
    name = name or build.__name__

    def record() -> Entry:
        (v1.enable_control_flow_v2 if functional else v1.disable_control_flow_v2)()
        with tf.Graph().as_default() as graph, v1.Session() as session:
            make = Maker(name)
            built = build(make)
            named = built if isinstance(built, dict) else {"y": built}
            outputs = [tf.identity(tensor, name=f"out/{key}") for key, tensor in named.items()]
            save_values(list(make.feeds.values()), session.run(outputs, make.feeds))
            pathlib.Path("model.pb").write_bytes(graph.as_graph_def().SerializeToString())
        v1.enable_control_flow_v2()
        flags = make.flags + [word for y in outputs for word in ("--output", y.op.name)]
        return {"model": "model.pb", "flags": flags} | ({} if ops is None else {"ops": ops})

    CASES[name] = record


def case(ops: str | None = None, functional: bool = False) -> Callable[[Build], None]:
    return lambda build: graph_case(build, ops=ops, functional=functional)
