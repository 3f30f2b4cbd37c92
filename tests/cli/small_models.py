"""Builds small float .tflite files with LiteRT's own schema, and reads files back with it."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb

TYPES = {
    np.dtype(dtype): getattr(fb.TensorType, dtype.upper())
    for dtype in ("float32", "float16", "int16", "int32", "int64", "uint8", "int8", "bool")
}
DTYPES = {code: dtype for dtype, code in TYPES.items()}
OP_NAMES = {code: name for name, code in vars(fb.BuiltinOperator).items() if name.isupper()}


def options(table, **fields):
    made = getattr(fb, f"{table}OptionsT")()
    for name, value in fields.items():
        assert hasattr(made, name)
        setattr(made, name, value)
    return getattr(fb.BuiltinOptions, f"{table}Options"), made


class Graph:
    """Operands are tensor indices, or arrays, which become constants."""

    def __init__(self):
        self.graph = fb.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = fb.ModelT()
        self.model.version = 3
        self.model.subgraphs, self.model.operatorCodes = [self.graph], []
        self.model.buffers = [fb.BufferT()]

    def tensor(self, shape, dtype="float32", name=None):
        tensor = fb.TensorT()
        tensor.shape, tensor.type = list(shape), TYPES[np.dtype(dtype)]
        tensor.name = name or f"t{len(self.graph.tensors)}"
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, shape, name="x", dtype="float32"):
        self.graph.inputs.append(self.tensor(shape, dtype, name))
        return self.graph.inputs[-1]

    def constant(self, values, trained_range=None):
        values = np.asarray(values)
        values = values.astype("float32" if values.dtype.kind == "f" else "int32")
        index = self.tensor(values.shape, values.dtype)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(fb.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        if trained_range:
            recorded = self.graph.tensors[index].quantization = fb.QuantizationParametersT()
            recorded.min, recorded.max = [trained_range[0]], [trained_range[1]]
        return index

    def node(self, op, operands, outputs, settings=None):
        code = fb.OperatorCodeT()
        code.builtinCode = getattr(fb.BuiltinOperator, op)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if op == "BROADCAST_TO" else 1
        node = fb.OperatorT()
        node.opcodeIndex = len(self.model.operatorCodes)
        node.inputs = [x if isinstance(x, int) else self.constant(x) for x in operands]
        node.outputs = outputs
        if settings:
            node.builtinOptionsType, node.builtinOptions = settings
        self.model.operatorCodes.append(code)
        self.graph.operators.append(node)
        return outputs

    def op(self, op, operands, shape, settings=None, dtype="float32", name=None):
        return self.node(op, operands, [self.tensor(shape, dtype, name)], settings)[0]

    def dense(self, x, weights, bias=None, activation="NONE", name=None):
        count = self.graph.tensors[weights].shape[0] if isinstance(weights, int) else len(weights)
        fused = getattr(fb.ActivationFunctionType, activation)
        return self.op(
            "FULLY_CONNECTED",
            [x, weights, -1 if bias is None else bias],
            [self.graph.tensors[x].shape[0], count],
            options("FullyConnected", fusedActivationFunction=fused),
            name=name,
        )

    def save(self, path, *outputs):
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path


class Stored:
    """The main graph of a file."""

    def __init__(self, path):
        self.model = fb.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        self.graph = self.model.subgraphs[0]
        self.tensors = self.graph.tensors
        codes = [max(c.builtinCode, c.deprecatedBuiltinCode) for c in self.model.operatorCodes]
        self.ops = [OP_NAMES[codes[node.opcodeIndex]] for node in self.graph.operators]

    def operands(self, *ops):
        """For each node of those ops, its input tensors."""
        nodes = [n for n, op in zip(self.graph.operators, self.ops, strict=True) if op in ops]
        return [[self.tensors[i] for i in node.inputs] for node in nodes]

    def values(self, tensor):
        data = bytes(self.model.buffers[tensor.buffer].data)
        return np.frombuffer(data, DTYPES[tensor.type]).reshape(tensor.shape)

    def types(self):
        return {DTYPES[tensor.type].name for tensor in self.tensors}


def metadata_of(path):
    model = Stored(path).model
    return {e.name.decode(): bytes(model.buffers[e.buffer].data) for e in model.metadata}
