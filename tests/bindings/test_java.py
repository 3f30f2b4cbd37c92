"""Runs the JUnit tests on the installed JAR, and gives the Java delegate to stock."""

import json
import pathlib
import shutil
import subprocess
import zipfile

import jpype
import pytest
from ai_edge_litert import schema_py_generated as fb
from harness import ROOT, STOCK, assert_close
from recorded import FOLDER, values
from recorded_models import call_stock
from several_graphs import Program
from small_models import Graph, options

JUNIT = "/usr/share/java/junit4.jar"


@pytest.fixture(scope="module")
def classes(tmp_path_factory, prefix):
    """The class path, with the tests and the stand-in for stock's interface."""
    folder = tmp_path_factory.mktemp("classes")
    path = [str(prefix / "share/java/pare.jar"), JUNIT, str(folder)]
    sources = [*pathlib.Path(__file__).parent.glob("java/*.java")]
    sources += ROOT.glob("runtime/bindings/java/org/**/*.java")
    flags = [
        "-encoding",
        "UTF-8",
        "-Xlint:all,-path",
        "-Werror",
        "-cp",
        ":".join(path),
        "-d",
        folder,
    ]
    subprocess.run(["javac", *flags, *sources], check=True)
    return path


def write_models(folder):
    shutil.copy(FOLDER / "tflite_sparse/model.tflite", folder / "sparse.tflite")
    (x,), (y, *_) = values("tflite_sparse")
    x.tofile(folder / "sparse.in")
    y.tofile(folder / "sparse.out")

    p = Program()
    b, a = p.input([1, 2], "b"), p.input([1, 2], "a")
    p.sign("subtract", y=p.op("SUB", [b, a], [1, 2], options("Sub"), name="difference"))
    p.begin()
    p.sign("négatif", y=p.op("NEG", [p.input([2])], [2]))
    p.write(folder / "signatures.tflite")

    g = Graph()
    types = ["int32", "int64", "int16", "uint8", "bool", "int8"]
    ends = [g.input([2], name, name) for name in types]
    g.graph.tensors[ends[-1]].type = 5  # strings
    g.graph.tensors[ends[3]].quantization = fb.QuantizationParametersT(scale=[0.5], zeroPoint=[3])
    g.save(folder / "types.tflite", *ends, g.input([], "scalar"))


def test_junit(classes, prefix, tmp_path):
    write_models(tmp_path)
    flags = ["-Xcheck:jni", f"-Djava.library.path={prefix}/lib", "-cp", ":".join(classes)]
    command = ["java", *flags, "org.junit.runner.JUnitCore", "InterpreterTest"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "OK (" in done.stdout
    assert "WARNING" not in done.stdout + done.stderr


def test_the_jar_does_not_shadow_stock(prefix):
    names = zipfile.ZipFile(prefix / "share/java/pare.jar").namelist()
    assert "pare/PareDelegate.class" in names
    assert [name for name in names if name.startswith("org/")] == []


def test_stock_takes_the_handle_of_the_java_delegate(classes, prefix, tmp_path):
    jpype.startJVM(f"-Djava.library.path={prefix}/lib", classpath=classes)
    settings = jpype.JClass("java.util.HashMap")({"report": str(tmp_path / "report.json")})
    delegate = jpype.JClass("pare.PareDelegate")(settings)

    class Handle:
        def _get_native_delegate_pointer(self):
            return int(delegate.getNativeHandle())

    inputs, expected = values("tflite_sparse")
    model = str(FOLDER / "tflite_sparse/model.tflite")
    interpreter = STOCK.Interpreter(model, experimental_delegates=[Handle()])
    assert_close(call_stock(interpreter, inputs), expected)
    assert json.loads((tmp_path / "report.json").read_text())["delegated_nodes"] > 0
    del interpreter
    delegate.close()
