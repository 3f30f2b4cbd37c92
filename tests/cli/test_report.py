"""--report, as headless Chromium reads it; and names as text in every kind of output."""

import json
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from examples import make_project
from harness import ANY_LOSS, pare, pare_json, refused
from protos import node, placeholder, save
from small_models import Graph

ODD_NAME = "</td></svg><script>document.title='ran'</script><img src=x>&amp;\"'\\\x1b[2J\uffff"


class Page(HTMLParser):
    """The document that Chromium builds from a file."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.rows, self.text, self.in_cell = [], [], "", False
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += [f"--user-data-dir={path.parent / 'browser'}", "--dump-dom", path.as_uri()]
        done = subprocess.run(["chromium", *flags], capture_output=True, text=True, timeout=120)
        self.feed(done.stdout)
        assert self.all("h1"), done.stderr
        assert {tag for tag, _ in self.elements}.isdisjoint({"script", "img", "link", "iframe"})
        links = [found[key] for _, found in self.elements for key in {"src", "href"} & set(found)]
        assert all(link.startswith("data:image/png,") for link in links)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data + " "
        if self.in_cell:
            self.rows[-1][-1] += data

    def all(self, tag):
        return [attributes for found, attributes in self.elements if found == tag]

    def layer(self, name):
        headings = next(row for row in self.rows if row[0] == "Layer")
        return dict(zip(headings, next(row for row in self.rows if row[0] == name), strict=True))


def percent(cell):
    return float(cell.rstrip("%")) / 100


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("report"))


def reported(command, project, *flags, code=0):
    data = ["--data", project / "photos", "--labels", project / "labels.txt", "--range=0,1"]
    page = project / f"{command}.html"
    result = pare_json(
        command, project / "model.tflite", *flags, *data, "--report", page, code=code
    )
    return result, Page(page)


def test_prune(project):
    flags = ["--sparsity=0.7", "--steps=12", "--schedule=polynomial"]
    result, page = reported("prune", project, "-o", project / "p", *flags)
    assert f"was {result['bytes_before'] / 1000:.1f} kB" in page.text
    assert (
        f"{result['held_out']['top1']:.1%} was {result['held_out']['reference_top1']:.1%}"
        in page.text
    )
    for layer in result["layers"]:
        row = page.layer(layer["name"])
        assert percent(row["Zeros"]) == pytest.approx(layer["sparsity"], abs=1e-3)
        assert percent(row["Change, one input"]) > 0
    assert any(float(page.layer(layer["name"])["Time, ms"] or 0) > 0 for layer in result["layers"])
    curves = [
        [point.split(",") for point in line["points"].split()] for line in page.all("polyline")
    ]
    assert [len(curve) for curve in curves] == [len(result["curve"])] * 3
    assert float(curves[0][-1][1]) < float(curves[0][0][1])  # sparsity rises


def test_quantize(project):
    result, page = reported("quantize", project, "-o", project / "q", "--target", "hexagon")
    assert f"Agreement {result['agreement']:.1%}" in page.text
    worst = result["layers"][0]
    row = page.layer(worst["name"])
    assert percent(row["Own error"]) == pytest.approx(worst["own_error"], rel=0.01)
    assert row["Backend"] == "hexagon"


def test_verify_shows_the_first_layer_to_diverge(project):
    pare("prune", project / "model.tflite", "-o", project / "cut", "--sparsity", "0.5", *ANY_LOSS)
    result, page = reported("verify", project, "--against", project / "cut", code=1)
    assert "Failed: " in page.text
    assert result["first_diverging_layer"] in page.text
    assert (
        percent(page.layer(result["first_diverging_layer"].split("'")[1])["Error, worst input"])
        > 0.01
    )


def test_inspect_colours_the_graph_and_names_stay_text(tmp_path):
    g = Graph()
    hidden = g.dense(g.input([1, 4], ODD_NAME), np.eye(4), name=ODD_NAME + "dense")
    model = g.save(tmp_path / "m.tflite", g.op("COS", [hidden], [1, 4], name=ODD_NAME + "cos"))
    printed = pare("inspect", model, "--target", "xnnpack", "--report", tmp_path / "m.html").stdout
    page = Page(tmp_path / "m.html")
    shown = ODD_NAME.replace("\x1b", "\\x1b").replace("\uffff", "\\uffff")
    assert page.layer(shown + "dense")["Backend"] == "xnnpack"
    assert page.layer(shown + "cos")["Backend"] == "reference"
    assert len({box["fill"] for box in page.all("rect")}) == 3
    assert len([path for path in page.all("path") if path["class"] == "edge"]) == 3

    assert "\x1b" not in printed + pare("inspect", model, "--nodes").stdout
    assert json.loads(pare("inspect", model, "--json").stdout)["inputs"][0]["name"] == ODD_NAME
    np.save(tmp_path / "in0.npy", np.zeros((1, 4), np.float32))
    np.save(tmp_path / "out0.npy", np.zeros((1, 4), np.float32))
    pare("verify", model, "--expect", tmp_path, "--junit", tmp_path / "m.xml", code=1)
    assert shown in ElementTree.parse(tmp_path / "m.xml").find(".//failure").get("message")


def test_a_source_that_does_not_convert_gets_a_page(tmp_path):
    source = save(tmp_path, placeholder("x", 1), node("y", "Mystery", "x"))
    pare("inspect", source, "--report", tmp_path / "m.html")
    assert ["Mystery", "1", "y"] in Page(tmp_path / "m.html").rows


def test_a_bad_path_is_refused_before_any_work(project, tmp_path):
    flags = ["-o", tmp_path / "p", "--sparsity=0.5", "--report", tmp_path / "no/p.html"]
    assert "cannot write" in refused("prune", project / "model.tflite", *flags)
