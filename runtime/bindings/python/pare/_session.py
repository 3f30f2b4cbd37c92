"""A model and its native interpreter, which the main graph and the signatures share."""

from __future__ import annotations

import dataclasses
import threading
import weakref
from typing import Any, Callable

from . import _native as native
from ._tensor import Tensor


class _Owned:
    """Frees a handle once nothing refers to this. At exit, another thread may still be using it."""

    def __init__(self, handle: int, free: Callable[[int], None]) -> None:
        self.handle = handle
        weakref.finalize(self, free, handle).atexit = False


@dataclasses.dataclass(frozen=True)
class Entry:
    """The main graph, whose key is None, or a signature. Its ends are names and tensor numbers."""

    key: bytes | None
    graph: int
    inputs: list[tuple[str, int]]
    outputs: list[tuple[str, int]]


class Session:
    """Hold `lock` around each use: the runtime serves one thread at a time."""

    def __init__(self, model: int, backend: str, threads: int) -> None:
        self.lock = threading.RLock()
        self._model = _Owned(model, native.model_free)
        self._options = _Owned(native.options_create(), native.options_free)
        native.options_set_backend(self._options.handle, backend.encode())
        native.options_set_threads(self._options.handle, threads)
        native.options_allow_any_sizes(self._options.handle)
        # It is made at the first allocation, since the file's own shapes may be too small to plan.
        self._interpreter: _Owned | None = None
        self._selected: bytes | None = None
        # By graph, and then by tensor number. A graph that is resized has no ends until allocated.
        self._wanted_shapes: dict[int, dict[int, native.Sizes]] = {}
        self._ends: dict[int, dict[int, Tensor]] = {}
        self._views: list[weakref.ref[Any]] = []

        self.graph_count: int = native.model_graph_count(model)
        self.main = self._entry(None)
        places = range(native.model_signature_count(model))
        keys = [native.model_signature_key(model, place) for place in places]
        self.signatures = {native.text(key): self._entry(key) for key in keys}

    def _entry(self, key: bytes | None) -> Entry:
        entry = native.Entry()
        native.model_entry(self._model.handle, key, entry)
        sides = entry.inputs[: entry.input_count], entry.outputs[: entry.output_count]
        inputs, outputs = ([(native.text(end.name), end.tensor) for end in side] for side in sides)
        return Entry(key, entry.graph, inputs, outputs)

    def tensor_count(self, graph: int) -> int:
        return int(native.model_tensor_count(self._model.handle, graph))

    def declared(self, graph: int, index: int) -> Tensor:
        if not 0 <= index < self.tensor_count(graph):
            raise ValueError(f"Invalid tensor index {index}. Take one from get_input_details.")
        return Tensor(native.model_tensor(self._model.handle, graph, index), self._model)

    def shape(self, graph: int, index: int) -> native.Sizes:
        end = self._ends.get(graph, {}).get(index)
        if end and -1 not in end.shape:
            return end.shape
        return self._wanted_shapes.get(graph, {}).get(index, self.declared(graph, index).shape)

    def details(self, graph: int, index: int) -> dict[str, Any]:
        with self.lock:
            return self.declared(graph, index).details(index, self.shape(graph, index))

    def tensor(self, entry: Entry, index: int) -> Tensor:
        """An input or output as it is now, or else the tensor as the file has it."""
        if end := self._ends.get(entry.graph, {}).get(index):
            return end
        if any(index == number for _, number in entry.inputs + entry.outputs):
            raise ValueError("The tensors are not allocated. Call allocate_tensors first.")
        return self.declared(entry.graph, index)

    def lend_view(self, tensor: Tensor) -> Any:
        view = tensor.view()
        self._views = [weak for weak in self._views if weak() is not None]
        if view.base is not None:
            self._views.append(weakref.ref(view.base))
        return view

    def _require_no_views(self) -> None:
        if any(weak() is not None for weak in self._views):
            raise RuntimeError(
                "An array still refers to the interpreter's memory, which may move. Keep only the "
                "function that tensor() returned, and call it each time."
            )

    def resize(self, entry: Entry, index: int, shape: native.Sizes) -> None:
        self._require_no_views()
        if shape != self.shape(entry.graph, index):
            self._wanted_shapes.setdefault(entry.graph, {})[index] = shape
            self._ends.pop(entry.graph, None)

    def _input_shapes(self, entry: Entry) -> tuple[Any, int]:
        return native.shapes_of([self.shape(entry.graph, index) for _, index in entry.inputs])

    def _select(self, entry: Entry) -> _Owned:
        if self._interpreter is None:
            native.options_set_input_shapes(self._options.handle, *self._input_shapes(self.main))
            handle = native.interpreter_create(self._model.handle, self._options.handle)
            self._interpreter = _Owned(handle, native.interpreter_free)
        if self._selected != entry.key:
            native.interpreter_select_signature(self._interpreter.handle, entry.key)
            self._selected = entry.key
        return self._interpreter

    def allocate(self, entry: Entry) -> None:
        self._require_no_views()
        ends = self._ends.get(entry.graph)
        if ends is not None and all(index in ends for _, index in entry.inputs + entry.outputs):
            return
        interpreter = self._select(entry)
        native.interpreter_resize(interpreter.handle, *self._input_shapes(entry))
        sides = (entry.outputs, native.interpreter_output), (entry.inputs, native.interpreter_input)
        self._ends.setdefault(entry.graph, {}).update(
            (index, Tensor(handle_of(interpreter.handle, place), interpreter))
            for side, handle_of in sides
            for place, (_, index) in enumerate(side)
        )

    def run(self, entry: Entry) -> None:
        self._require_no_views()
        if entry.graph not in self._ends:
            raise RuntimeError("The tensors are not allocated. Call allocate_tensors first.")
        native.interpreter_run(self._select(entry).handle)

    def reset_state_tensors(self) -> None:
        if self._interpreter:
            native.interpreter_reset_state_tensors(self._select(self.main).handle)
