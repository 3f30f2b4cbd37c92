"""The programs in the docs print what stock computes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from examples import blocks, run_script, script_of
from harness import ROOT, run_stock

PAGE = ROOT / "docs/apps.md"


def printed(command, folder, **environment):
    done = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    run_script(script_of(PAGE), PAGE, folder)
    return folder


@pytest.mark.parametrize(
    ("language", "file", "command"),
    [
        ("python", "app.py", f"{sys.executable} app.py"),
        ("cpp", "app.cc", "c++ -std=c++20 app.cc $(pkg-config --cflags --libs pare) && ./a.out"),
        ("java", "App.java", "java -cp $P/share/java/pare.jar -Djava.library.path=$P/lib App.java"),
    ],
    ids=["python", "cpp", "java"],
)
def test_each_app(language, file, command, folder, prefix):
    (folder / file).write_text(blocks(PAGE, language)[0])
    paths = {"P": prefix, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    if language == "cpp":
        paths["LD_LIBRARY_PATH"] = prefix / "lib"
    words = printed(command, folder, **paths).split()
    (scores,) = run_stock(folder / "pruned.tflite", [np.zeros((1, 28, 28, 1), np.float32)])
    assert words[:2] == ["class", f"{scores.argmax()}:"]
    assert float(words[2]) == pytest.approx(scores.max(), abs=1e-3)


def test_the_python_page(folder):
    (folder / "page.py").write_text(blocks(ROOT / "docs/python.md", "python")[0])
    words = printed(f"{sys.executable} page.py", folder).split()
    assert words == [str((folder / "small.tflite").stat().st_size), "True"]
