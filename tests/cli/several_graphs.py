"""Builds files with several subgraphs, signatures and variables, and calls them in stock."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as fb
from harness import stock
from small_models import Graph, options


class Program(Graph):
    """Ops go to the subgraph that was begun last."""

    def __init__(self):
        super().__init__()
        self.model.signatureDefs, self.model.metadata = [], []
        self.places = {}

    def begin(self):
        self.graph = fb.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
        self.model.subgraphs.append(self.graph)
        return len(self.model.subgraphs) - 1

    def shared(self, values):
        """A constant whose buffer all subgraphs share."""
        index = self.constant(values)
        tensor = self.graph.tensors[index]
        if self.places.setdefault(id(values), tensor.buffer) != tensor.buffer:
            self.model.buffers.pop()
            tensor.buffer = self.places[id(values)]
        return index

    def sign(self, key, **outputs):
        self.graph.outputs = list(outputs.values())
        inputs = [fb.TensorMapT(self.graph.tensors[i].name, i) for i in self.graph.inputs]
        results = [fb.TensorMapT(name, i) for name, i in outputs.items()]
        index = self.model.subgraphs.index(self.graph)
        self.model.signatureDefs.append(fb.SignatureDefT(inputs, results, key, index))

    def variable(self, name):
        handle = self.tensor([])
        self.graph.tensors[handle].type = fb.TensorType.RESOURCE
        return self.node("VAR_HANDLE", [], [handle], options("VarHandle", sharedName=name))[0]

    def add_metadata(self, name, data):
        self.model.metadata.append(fb.MetadataT(name, len(self.model.buffers)))
        self.model.buffers.append(fb.BufferT(data=np.frombuffer(data, np.uint8)))

    def write(self, path):
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path


def calls_in_stock(model, calls):
    """The real outputs of (key, inputs) calls on one interpreter."""
    interpreter = stock(model)
    results = []
    for key, inputs in calls:
        runner = interpreter.get_signature_runner(key)
        stored = {}
        for name, detail in runner.get_input_details().items():
            scale, zero_point = detail["quantization"]
            values = inputs[name]
            if scale:
                limits = np.iinfo(detail["dtype"])
                values = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
            stored[name] = values.astype(detail["dtype"])
        outputs = runner(**stored)
        for name, detail in runner.get_output_details().items():
            scale, zero_point = detail["quantization"]
            if scale:
                outputs[name] = scale * (outputs[name].astype(float) - zero_point)
        results.append(outputs)
    return results


def relative_error(got, expected):
    return np.linalg.norm(np.subtract(got, expected)) / np.linalg.norm(expected)
