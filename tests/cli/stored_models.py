"""Builds files of quantized tensors and state, and holds Pare to LiteRT's reference kernels."""

import numpy as np
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import assert_close, refused, run_pare
from several_graphs import Program


class StoredGraph(Program):
    """Keeps the values of its inputs. They and all constants come from one seed."""

    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(0)
        self.feeds = []

    def noise(self, shape, dtype="float32", most=None):
        if dtype == "float32":
            return self.random.uniform(-(most or 1), most or 1, shape).astype(dtype)
        most = most or np.iinfo(dtype).max
        return self.random.integers(-most, most, shape, dtype, endpoint=True)

    def scaled(self, index, scale, zero_point=0, axis=0):
        if scale is not None:
            scales = np.atleast_1d(scale).astype("float32")
            self.graph.tensors[index].quantization = fb.QuantizationParametersT(
                scale=scales, zeroPoint=[zero_point] * len(scales), quantizedDimension=axis
            )
        return index

    def fed(self, values, scale=None, zero_point=0):
        self.feeds.append(values)
        index = self.input(values.shape, f"x{len(self.feeds)}", values.dtype)
        return self.scaled(index, scale, zero_point)

    def stored(self, values, scale=None, axis=0):
        index = self.tensor(values.shape, values.dtype)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(fb.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        return self.scaled(index, scale, axis=axis)

    def state(self, shape, dtype="float32", scale=None, zero_point=0):
        index = self.tensor(shape, dtype)
        self.graph.tensors[index].isVariable = True
        return self.scaled(index, scale, zero_point)

    def result(self, op, operands, settings=None, dtype="float32", scale=None, zero_point=0):
        """The runtimes work out its shape."""
        return self.scaled(self.op(op, operands, [1], settings, dtype), scale, zero_point)


def reference_outputs(model, inputs):
    interpreter = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for detail, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]


def assert_as_in_stock(g, outputs, folder, steps=0, tolerance=1e-5, backends=("reference", "auto")):
    """Integers may be `steps` off, and floats `tolerance` of the largest."""
    model = g.save(folder / "model.tflite", *outputs)
    expected = reference_outputs(model, g.feeds)
    assert all(len(np.unique(values)) > 1 for values in expected)
    for backend in backends:
        for got, wanted in zip(
            run_pare(model, g.feeds, folder, "--backend", backend), expected, strict=True
        ):
            if steps:
                assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
                assert np.abs(got.astype(int) - wanted).max() <= steps
            else:
                assert_close([got], [wanted], tolerance)
    return model


def refusal_to_run(g, output, folder):
    """For a graph of one input."""
    np.save(folder / "x.npy", g.feeds[0])
    model = g.save(folder / "model.tflite", output)
    return refused("run", model, folder / "x.npy", "-o", folder / "results")
