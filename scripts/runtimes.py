"""Pare and its peers behind one interface, each on the same inputs, for scripts/benchmark.py."""

import ctypes
import pathlib
from typing import Any, Protocol

import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate

Arrays = list[Any]


class Runtime(Protocol):
    def run(self) -> None: ...

    def first_output(self) -> bytes: ...


def inputs_for(model: pathlib.Path) -> Arrays:
    """Floats from -1 to 1, and integers that are 0 or 1."""
    random = np.random.default_rng(0)
    return [
        random.uniform(-1, 1, side["shape"]).astype(np.float32)
        if side["dtype"] == np.float32
        else random.integers(0, 2, side["shape"]).astype(side["dtype"])
        for side in Interpreter(model_path=str(model)).get_input_details()
    ]


class Stock:
    def __init__(
        self,
        model: pathlib.Path,
        inputs: Arrays,
        threads: int,
        delegate: pathlib.Path | None = None,
    ) -> None:
        delegates = [load_delegate(str(delegate))] if delegate else []
        self.interpreter = Interpreter(
            model_path=str(model), num_threads=threads, experimental_delegates=delegates
        )
        self.interpreter.allocate_tensors()
        for side, values in zip(self.interpreter.get_input_details(), inputs, strict=True):
            self.interpreter.set_tensor(side["index"], values)

    def run(self) -> None:
        self.interpreter.invoke()

    def first_output(self) -> bytes:
        return bytes(self.interpreter.get_tensor(self.interpreter.get_output_details()[0]["index"]))


class PareLibrary:
    """The C API. Every argument that is no string goes as a pointer-sized integer."""

    def __init__(self, build: pathlib.Path) -> None:
        self.library = ctypes.CDLL(str(build / "lib/libpare_runtime.so"))

    def call(self, name: str, *arguments: int | bytes) -> int:
        function = getattr(self.library, f"pare_{name}")
        function.restype = ctypes.c_size_t
        return int(
            function(*(x if isinstance(x, bytes) else ctypes.c_size_t(x) for x in arguments))
        )

    def require(self, condition: object) -> None:
        if not condition:
            raise RuntimeError(ctypes.string_at(self.call("last_error")).decode())


class Pare:
    def __init__(
        self, api: PareLibrary, backend: str, model: pathlib.Path, inputs: Arrays, threads: int
    ) -> None:
        self.api, self.interpreter = api, 0
        source, options = api.call("model_from_file", bytes(model)), api.call("options_create")
        api.require(source)
        api.call("options_set_threads", options, threads)
        api.call("options_set_backend", options, backend.encode())
        self.interpreter = api.call("interpreter_create", source, options)
        api.require(self.interpreter)
        api.call("options_free", options)
        api.call("model_free", source)
        for i, values in enumerate(inputs):
            target = api.call("tensor_data", api.call("interpreter_input", self.interpreter, i))
            ctypes.memmove(target, values.ctypes.data, values.nbytes)

    def __del__(self) -> None:
        self.api.call("interpreter_free", self.interpreter)

    def run(self) -> None:
        status = ctypes.c_int(self.api.call("interpreter_run", self.interpreter))
        self.api.require(status.value == 0)

    def first_output(self) -> bytes:
        output = self.api.call("interpreter_output", self.interpreter, 0)
        return ctypes.string_at(
            self.api.call("tensor_data", output), self.api.call("tensor_bytes", output)
        )


class OpenVino:
    def __init__(self, model: pathlib.Path, inputs: Arrays, threads: int) -> None:
        import openvino

        # Left to itself it computes in bfloat16 where the CPU has that.
        config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        config["ENABLE_CPU_PINNING"] = False
        compiled = openvino.Core().compile_model(str(model), "CPU", config)
        self.request = compiled.create_infer_request()
        self.request.infer(inputs)

    def run(self) -> None:
        self.request.infer(share_outputs=True)

    def first_output(self) -> bytes:
        return bytes(self.request.get_output_tensor(0).data)
