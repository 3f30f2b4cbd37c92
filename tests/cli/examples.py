"""The docs' code blocks, and the files that they speak of."""

import gzip
import os
import re
import shutil
import subprocess

import numpy as np
from harness import FASHION, FASHION_DATA, PARE, ROOT, TESTDATA, pare
from PIL import Image
from recorded_models import Case

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = TESTDATA / "released/e2fa8ab"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def make_project(folder, count=120):
    """A checkpoint, the graph frozen and converted, and labelled photos."""
    for file in FASHION.iterdir():
        shutil.copy(file, folder)
    pare("freeze", FASHION / "model.ckpt.meta", "-o", folder / "frozen.pb")
    pare("convert", folder / "frozen.pb", "-o", folder / "model.tflite")
    shutil.copy(Case("partly_frozen.keras3").source, folder / "model.keras")
    with gzip.open(FASHION_DATA / "t10k-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 28, 28)
    with gzip.open(FASHION_DATA / "t10k-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    (folder / "photos").mkdir()
    for i in range(count):
        Image.fromarray(images[i]).save(folder / f"photos/{i}.png")
    (folder / "labels.txt").write_text("".join(f"{i}.png {labels[i]}\n" for i in range(count)))
    return folder


def script_of(page):
    """Training and searches are cut short, to keep the test quick, so the result may be poor."""
    script = re.sub(r"--steps \d+", "--steps 10 --max-drop 100", "".join(blocks(page, "sh")))
    return re.sub(r"--max-drop \d+ --minutes \d+", "--max-drop 25 --minutes 0.1", script)


def run_script(script, page, folder):
    """In a new project, which has the page's recipe."""
    make_project(folder)
    for recipe in blocks(page, "toml"):
        (folder / "recipe.toml").write_text(recipe)
    done = subprocess.run(
        ["bash", "-euxc", script],
        cwd=folder,
        env=os.environ | {"PATH": f"{PARE.parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
