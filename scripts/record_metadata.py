#!/usr/bin/env python3
"""Saves what TFLite Support writes as standard metadata, and what its Task library makes of it.

It needs tflite-support 0.4.4, with NumPy 1.
"""

import contextlib
import json
import pathlib
import tempfile
from typing import Any

import flatbuffers
import numpy as np
from tflite_support import metadata
from tflite_support import metadata_schema_py_generated as md
from tflite_support import schema_py_generated as fb
from tflite_support.metadata_writers import audio_classifier, image_classifier, object_detector
from tflite_support.task import vision

TARGET = pathlib.Path(__file__).resolve().parents[1] / "testdata/metadata"
MEAN, STD = [90.0, 130.0, 170.0], [40.0, 60.0, 20.0]
COLOUR = [150, 160, 175]
FLOAT, UINT8 = fb.TensorType.FLOAT32, fb.TensorType.UINT8


def table(schema: Any, kind: str, **fields: Any) -> Any:
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def packed(root: Any, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(root.Pack(builder), identifier)
    return bytes(builder.Output())


def model_of(shapes: list[list[int]], kind: int = FLOAT) -> Any:
    """The first shape is the input's, and the others are those of outputs. It has no nodes."""
    tensors = [table(fb, "Tensor", shape=s, type=kind, name=f"t{i}") for i, s in enumerate(shapes)]
    outputs = list(range(1, len(shapes)))
    graph = table(fb, "SubGraph", tensors=tensors, inputs=[0], outputs=outputs, operators=[])
    return table(fb, "Model", version=3, subgraphs=[graph], buffers=[fb.BufferT()])


def classifier() -> bytes:
    """The softmax of each channel's mean."""
    model = model_of([[1, 8, 8, 3], [1, 3], [1, 3], [2]])
    graph = model.subgraphs[0]
    graph.outputs = [1]
    graph.tensors[3].type, graph.tensors[3].buffer = fb.TensorType.INT32, 1
    model.buffers.append(table(fb, "Buffer", data=np.array([1, 2], "<i4").view("u1")))
    codes = [fb.BuiltinOperator.MEAN, fb.BuiltinOperator.SOFTMAX]
    model.operatorCodes = [
        table(fb, "OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in codes
    ]
    graph.operators = [
        table(fb, "Operator", inputs=[0, 3], outputs=[2]),
        table(fb, "Operator", opcodeIndex=1, inputs=[2], outputs=[1]),
    ]
    graph.operators[1].builtinOptionsType = fb.BuiltinOptions.SoftmaxOptions
    graph.operators[1].builtinOptions = table(fb, "SoftmaxOptions", beta=1.0)
    return packed(model, b"TFL3")


def entry_of(model: bytes) -> bytes:
    return bytes(metadata.MetadataDisplayer.with_model_buffer(model).get_metadata_buffer())


def attached(name: str, text: str, role: int, **fields: str) -> Any:
    pathlib.Path(name).write_text(text)
    return table(md, "AssociatedFile", name=name, type=role, **fields)


def step(kind: str, **fields: Any) -> Any:
    tag = getattr(md.ProcessUnitOptions, kind)
    return table(md, "ProcessUnit", optionsType=tag, options=table(md, kind, **fields))


def with_every_field(model: bytes) -> bytes:
    """Adds what the writer for classifiers leaves out."""
    root = md.ModelMetadataT.InitFromObj(
        md.ModelMetadata.GetRootAsModelMetadata(entry_of(model), 0)
    )
    root.version, root.author, root.license = "v7", "An author", "A licence"
    root.associatedFiles = [attached("readme.txt", "Read me.\n", 1, version="2")]
    graph = root.subgraphMetadata[0]
    graph.name, graph.description = "A graph", "Its description"
    graph.associatedFiles = root.associatedFiles
    words = [attached("words.txt", "a\nb\n", md.AssociatedFileType.VOCABULARY)]
    graph.inputProcessUnits = [
        step("BertTokenizerOptions", vocabFile=words),
        step("SentencePieceTokenizerOptions", sentencePieceModel=words, vocabFile=words),
        step("RegexTokenizerOptions", delimRegexPattern="[ ,]", vocabFile=words),
    ]
    graph.outputProcessUnits = [
        step("ScoreCalibrationOptions", scoreTransformation=2, defaultScore=0.25),
        step("ScoreThresholdingOptions", globalScoreThreshold=0.125),
    ]
    graph.inputTensorGroups = [table(md, "TensorGroup", name="given", tensorNames=["image"])]
    graph.outputTensorGroups = [table(md, "TensorGroup", name="got", tensorNames=["probability"])]
    graph.customMetadata = [table(md, "CustomMetadata", name="A vendor's", data=[1, 2, 3])]
    image = graph.inputTensorMetadata[0]
    image.dimensionNames = ["batch", "height", "width", "colour"]
    image.content.contentProperties.defaultSize = table(md, "ImageSize", width=8, height=9)
    image.content.range = table(md, "ValueRange", min=1, max=3)
    role = md.AssociatedFileType.TENSOR_AXIS_LABELS
    german = attached("german.txt", "rot\ngrün\nblau\n", role, locale="de")
    graph.outputTensorMetadata[0].associatedFiles.append(german)
    populator = metadata.MetadataPopulator.with_model_buffer(classifier())
    populator.load_metadata_buffer(packed(root, b"M001"))
    populator.load_associated_files(["labels.txt", "german.txt", "readme.txt", "words.txt"])
    populator.populate()
    return bytes(populator.get_model_buffer())


def record() -> None:
    pathlib.Path("labels.txt").write_text("red\ngreen\nblue\n")
    names = ["labels.txt"]
    images = image_classifier.MetadataWriter.create_for_inference
    quantized = packed(model_of([[1, 8, 8, 3], [1, 3]], UINT8), b"TFL3")
    detector = packed(model_of([[1, 8, 8, 3], [1, 2, 4], [1, 2], [1, 2], [1]]), b"TFL3")
    listener = packed(model_of([[1, 400], [1, 3]]), b"TFL3")
    writers = {
        "float": images(classifier(), MEAN, STD, names),
        "uint8": images(quantized, [127.5], [127.5], names),
        "detector": object_detector.MetadataWriter.create_for_inference(detector, MEAN, STD, names),
        "stereo": audio_classifier.MetadataWriter.create_for_inference(listener, 8000, 2, names),
    }
    for name, writer in writers.items():
        (TARGET / f"{name}.tflitemeta").write_bytes(entry_of(writer.populate()))
    path = TARGET / "classifier.tflite"
    path.write_bytes(with_every_field(writers["float"].populate()))
    photo = vision.TensorImage.create_from_array(np.full((8, 8, 3), COLOUR, "u1"))
    found = vision.ImageClassifier.create_from_file(str(path)).classify(photo).classifications[0]
    scores = {category.category_name: category.score for category in found.categories}
    (TARGET / "classifier.json").write_text(json.dumps({"colour": COLOUR, "scores": scores}) + "\n")


if __name__ == "__main__":
    TARGET.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record()
