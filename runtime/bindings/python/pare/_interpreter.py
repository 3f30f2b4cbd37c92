"""Pare's runtime behind the methods of LiteRT's Python interpreter."""

from __future__ import annotations

import enum
import operator
import os
from collections.abc import Sequence
from typing import Any, Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native as native
from ._session import Entry, Session

Details = dict[str, Any]
_LARGEST_INT = 2**31 - 1


class OpResolverType(enum.Enum):
    """BUILTIN_REF chooses the reference backend, and the others the fastest."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class SignatureRunner:
    """Call it with a signature's inputs by name, and get its outputs by name."""

    def __init__(self, session: Session, entry: Entry) -> None:
        self._session, self._entry = session, entry

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        session, entry = self._session, self._entry
        indices = dict(entry.inputs)
        if inputs.keys() != indices.keys():
            raise ValueError(f"The signature takes {sorted(indices)}, but got {sorted(inputs)}.")
        arrays = {indices[name]: np.asarray(value) for name, value in inputs.items()}
        with session.lock:
            for index, array in arrays.items():
                session.resize(entry, index, array.shape)
            session.allocate(entry)
            for index, array in arrays.items():
                session.tensor(entry, index).write(array)
            session.run(entry)
            return {name: session.tensor(entry, index).read() for name, index in entry.outputs}

    def get_input_details(self) -> dict[str, Details]:
        return self._details_of(self._entry.inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details_of(self._entry.outputs)

    def _details_of(self, ends: list[tuple[str, int]]) -> dict[str, Details]:
        return {name: self._session.details(self._entry.graph, index) for name, index in ends}


class Interpreter:
    """Runs a .tflite file. Other Python threads go on while it does."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        backend: str | None = None,
    ) -> None:
        """`backend` is one of those of `pare run --backend`.

        The five arguments before it tune parts of stock that Pare has no counterpart of.
        """
        if (model_path is None) == (model_content is None):
            raise ValueError("Give one of model_path and model_content.")
        if experimental_delegates:
            raise ValueError("Pare's interpreter loads no delegates. Choose a backend instead.")
        if experimental_preserve_all_tensors:
            raise ValueError("Pare's interpreter keeps no inner tensors. Use LiteRT's for that.")
        threads = 1 if num_threads is None else num_threads
        if not isinstance(threads, int) or not 1 <= threads <= _LARGEST_INT:
            raise ValueError(f"num_threads must be a whole number from 1 up, not {threads!r}.")
        if backend is None:
            is_reference = experimental_op_resolver_type.name == "BUILTIN_REF"
            backend = "reference" if is_reference else "auto"
        if model_path is None:
            content = memoryview(model_content or b"").tobytes()
            model = native.model_from_memory(content, len(content))
        else:
            model = native.model_from_file(os.fsencode(model_path))
        self._session = Session(model, backend, threads)
        self._main = self._session.main

    def allocate_tensors(self) -> None:
        with self._session.lock:
            self._session.allocate(self._main)

    def invoke(self) -> None:
        with self._session.lock:
            self._session.run(self._main)

    def get_input_details(self) -> list[Details]:
        return [self._session.details(0, index) for _, index in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._session.details(0, index) for _, index in self._main.outputs]

    def num_subgraphs(self) -> int:
        return self._session.graph_count

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """Tensors that are no inputs or outputs have the shapes that the file gives them."""
        self._require_graph(subgraph_index)
        indices = range(self._session.tensor_count(subgraph_index))
        return [self._session.details(subgraph_index, index) for index in indices]

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        with self._session.lock:
            self._session.tensor(self._main, self._input(tensor_index)).write(value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input, an output or a constant."""
        self._require_graph(subgraph_index)
        entry = self._main if subgraph_index == 0 else Entry(None, subgraph_index, [], [])
        with self._session.lock:
            return self._session.tensor(entry, operator.index(tensor_index)).read()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view, with no copy. Drop each view before the next `invoke`."""
        index = operator.index(tensor_index)
        is_end = any(index == number for _, number in self._main.inputs + self._main.outputs)

        def view() -> NDArray[Any]:
            with self._session.lock:
                array: NDArray[Any] = self._session.lend_view(
                    self._session.tensor(self._main, index)
                )
            array.flags.writeable = is_end
            return array

        return view

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Unless it is `strict`, sizes that the file declares fixed may change too."""
        index = self._input(input_index)
        shape = tuple(int(size) for size in np.ravel(tensor_size))
        if not all(0 <= size <= _LARGEST_INT for size in shape):
            raise ValueError(f"{shape} is no shape.")
        declared = self._session.declared(0, index).declared_shape
        fits = len(shape) == len(declared) and all(a in (b, -1) for a, b in zip(declared, shape))
        if strict and not fits:
            raise RuntimeError(f"The input takes shape {declared}, where only -1 may change.")
        with self._session.lock:
            self._session.resize(self._main, index, shape)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(dict(entry.inputs)), "outputs": list(dict(entry.outputs))}
            for key, entry in sorted(self._session.signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has only one."""
        signatures = self._session.signatures
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key is None or signature_key not in signatures:
            raise ValueError(f"Invalid signature_key {signature_key!r}. It has {list(signatures)}.")
        return SignatureRunner(self._session, signatures[signature_key])

    def reset_all_variables(self) -> None:
        """Zeroes the state of fused layers, such as an LSTM. As in stock, `tf.Variable`s stay."""
        with self._session.lock:
            self._session.reset_state_tensors()

    def _input(self, tensor_index: int) -> int:
        index = operator.index(tensor_index)
        if all(index != number for _, number in self._main.inputs):
            raise ValueError(f"Tensor {index} is no input. Take an index from get_input_details.")
        return index

    def _require_graph(self, index: int) -> None:
        if not 0 <= index < self._session.graph_count:
            raise ValueError(f"subgraph_index {index} is out of range.")
