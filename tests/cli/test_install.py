"""An installed and then moved copy serves the tool, the DSP files and the docs' programs."""

import os
import re
import subprocess

import numpy as np
import pytest
from examples import RELEASED, blocks, make_project
from harness import PARE, ROOT, SANITIZERS, run_stock

USER_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(user CXX)
find_package(pare 0.1 REQUIRED)
add_executable(example example.cc)
target_compile_features(example PRIVATE cxx_std_20)
target_link_libraries(example PRIVATE pare::runtime)
"""
FLAGS = ["-Wall", "-Wextra", "-Werror", *([f"-fsanitize={SANITIZERS}"] if SANITIZERS else [])]
PAGES = pytest.mark.parametrize(
    "page",
    [ROOT / "docs/runtime.md", RELEASED / "examples/runtime.md"],
    ids=["current", "released"],
)


def run(*command, **environment):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", PARE.parent, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def project(tmp_path_factory, prefix):
    folder = make_project(tmp_path_factory.mktemp("project"), 40)
    flags = ["--target", "hexagon", "--data", folder / "photos", "--range=0,1"]
    run(prefix / "bin/pare", "quantize", folder / "frozen.pb", "-o", folder / "dsp.tflite", *flags)
    return folder


def test_the_tool_finds_its_dsp_files(prefix, project):
    flags = ["--backend", "hexagon", "--strict"]
    assert "pass  delegation" in run(prefix / "bin/pare", "verify", project / "dsp.tflite", *flags)
    assert (prefix / "share/bash-completion/completions/pare").exists()
    assert (prefix / "lib/libpare_delegate.so").exists()


def test_only_the_c_api_is_offered(prefix):
    library = prefix / "lib/libpare_runtime.so"
    assert sorted(path.name for path in prefix.glob("include/**/*.h")) == ["c_api.h", "runtime.h"]
    symbols = run("nm", "-D", "--defined-only", "--just-symbols", library).split()
    assert "pare_interpreter_run" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("pare_")] == []
    assert not re.search("protobuf|XNNPACK|pthreadpool|cpuinfo", run("ldd", library))
    assert SANITIZERS or library.stat().st_size < 5_000_000  # with XNNPACK in it


@PAGES
def test_the_c_example_builds_with_pkg_config(page, prefix, project):
    (project / "example.c").write_text(blocks(page, "c")[0])
    found = run(
        "pkg-config", "--cflags", "--libs", "pare", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    run("cc", "-std=c99", *FLAGS, project / "example.c", "-o", project / "c", *found.split())
    scores = run_stock(project / "model.tflite", [np.zeros((1, 28, 28, 1), np.float32)])[0]
    printed = run(project / "c", project / "model.tflite", LD_LIBRARY_PATH=prefix / "lib")
    assert printed.startswith(f"class {scores.argmax()}: ")
    assert float(printed.split()[2]) == pytest.approx(scores.max(), abs=1e-3)


@PAGES
def test_the_cpp_example_builds_with_cmake_and_runs_on_the_dsp(page, prefix, project):
    (project / "example.cc").write_text(blocks(page, "cpp")[0])
    (project / "CMakeLists.txt").write_text(USER_PROJECT)
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_FLAGS={' '.join(FLAGS)}"]
    run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", *settings)
    run("cmake", "--build", project / "build")
    scores = run_stock(project / "dsp.tflite", [np.zeros((1, 28, 28, 1), np.uint8)])[0]
    words = run(project / "build/example", project / "dsp.tflite", "hexagon").split()
    assert words[1] == f"{scores.argmax()}:"
    assert int(words[4]) > 10
