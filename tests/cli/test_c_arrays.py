"""`-o model.cc`, judged by the compiler."""

import re
import resource
import subprocess

import numpy as np
import pytest
from harness import ANY_LOSS, FASHION, pare, refused
from small_models import Graph

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, g = np.random.default_rng(0), Graph()
    np.save("samples.npy", random.normal(size=(40, 32)).astype("f4"))
    return g.save(tmp_path / "in.tflite", g.dense(g.input([1, 32]), random.normal(size=(32, 32))))


def elements(path):
    return bytes.fromhex("".join(re.findall(r"0x(\w\w),", path.read_text())))


@pytest.mark.parametrize(
    "words",
    [
        ["densify"],
        ["metadata", "--name", "*/ x"],
        ["quantize", "--type", "float16"],
        ["prune", "--sparsity", 0.5, "--layers", "*", *ANY_LOSS],
        ["compress", "--data", "samples.npy", "--type", "float16", "--sparsity", 0, *ANY_LOSS],
    ],
    ids=lambda words: words[0],
)
def test_each_command_writes_the_bytes_of_its_file(words, model, tmp_path):
    for name in ("out.tflite", "out.cc"):
        pare(words[0], model, "-o", name, *words[1:])
    assert elements(tmp_path / "out.cc") == (tmp_path / "out.tflite").read_bytes()
    assert (tmp_path / "out.h").exists()


def test_any_names_link_together_from_c_and_c_plus_plus(model, tmp_path):
    arrays = {
        "2 fast-v1.0.cc": "g_2_fast_v1_0_data",
        "int.c": "g_int_data",
        "猫.CPP": "g_e78cab_data",
        '__a*"\\\n??.cxx': "g_a_data",
        ".cc": "g_data",
    }
    pare("toco", f"--graph_def_file={model}", "--output_file=out.tflite")
    app = "#include <stdio.h>\n"
    for i, (name, array) in enumerate(arrays.items()):
        pare("toco", f"--graph_def_file={model}", f"--output_file={name}")
        (tmp_path / (name.rpartition(".")[0] + ".h")).rename(f"{i}.h")
        app += f'#include "{i}.h"\n'
        language = ["-xc", "-std=c11"] if name.endswith(".c") else ["-xc++", "-std=c++11"]
        # On x86 every large array is aligned by chance, so ask what the source demands.
        check = f'#include <assert.h>\nstatic_assert(__alignof__({array}) >= 16, "");\n'
        text = (tmp_path / name).read_bytes() + check.encode()
        subprocess.run(["g++", *language, *STRICT, "-c", "-", f"-o{i}.o"], input=text, check=True)
    prints = "".join(f"fwrite({array}, 1, {array}_size, stdout);" for array in arrays.values())
    (tmp_path / "app.cc").write_text(f"{app}int main() {{ {prints} }}\n")
    subprocess.run(["g++", *STRICT, "app.cc", *tmp_path.glob("*.o"), "-o", "app"], check=True)
    printed = subprocess.run(["./app"], capture_output=True, check=True).stdout
    assert printed == (tmp_path / "out.tflite").read_bytes() * len(arrays)


def test_only_a_header_of_pares_is_replaced(model, tmp_path):
    (tmp_path / "mine.h").write_text("int mine;\n")
    assert "mine.h" in refused("convert", model, "-o", "mine.cc")
    assert "mine.cc" in pare("convert", model, "-o", "mine.h", code=2).stderr
    assert (tmp_path / "mine.h").read_text() == "int mine;\n"
    (tmp_path / "folder.h").mkdir()
    assert "folder.h" in refused("convert", model, "-o", "folder.cc")
    assert "both" in refused(
        "quantize", model, "-o", "a.cc", "--type", "dynamic", "--report", "a.h"
    )
    assert "pare convert" in refused("freeze", FASHION / "model.ckpt.meta", "-o", "a.cc")
    for _ in range(2):
        pare("convert", model, "-o", "a.cc")


def test_a_failure_leaves_no_half_of_a_pair(model, tmp_path):
    def full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    pare("convert", model, "-o", "a.cc", code=2, preexec_fn=full_disk)
    ruin = ["--sparsity", 0.99, "--layers", "*", "--data", "samples.npy", "--threads", 1]
    assert "pare convert" in pare("prune", model, "-o", "a.cc", *ruin, code=1).stderr
    assert [path.name for path in tmp_path.glob("a.*")] == ["a.cc.rejected"]
    pare("convert", "a.cc.rejected", "-o", "a.cc")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    pare("convert", model, "-o", "a.cc", code=2, preexec_fn=full_disk)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
