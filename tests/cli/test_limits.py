"""Input past a limit is refused, and no failure harms an earlier output."""

import os
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from harness import FASHION, PARE, SANITIZERS, pare
from protos import constant, filled, node, placeholder, save
from small_models import Graph, options

META = FASHION / "model.ckpt.meta"
FLOAT = "type: DT_FLOAT"


def capped():
    if not SANITIZERS:  # they reserve terabytes
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def refusal(command, model, *flags):
    target = model.with_name("result")
    message = pare(command, model, *flags, "-o", target, code=2, preexec_fn=capped, timeout=300)
    assert not target.exists()
    assert model.name in message.stderr
    return message.stderr


def call(name, function, source):
    lists = {"Tin": f"list {{ {FLOAT} }}", "Tout": f"list {{ {FLOAT} }}"}
    return node(name, "PartitionedCall", source, f=f'func {{ name: "{function}" }}', **lists)


def library(depth, calls_per_function, last_calls=None):
    """f0 calls f1 some times in a row, and so on."""
    text = ""
    for level in range(depth):
        callee = f"f{level + 1}" if level + 1 < depth else last_calls
        body, result = "", "x"
        for i in range(calls_per_function if callee else 0):
            body, result = body + call(f"c{i}", callee, result), f"c{i}:output:0"
        body = (body + node("t", "Tanh", result)).replace("node {", "node_def {")
        ends = f'input_arg {{ name: "x" {FLOAT} }} output_arg {{ name: "y" {FLOAT} }}'
        text += f'function {{ signature {{ name: "f{level}" {ends} }} {body}'
        text += 'ret { key: "y" value: "t:y:0" } }\n'
    return [placeholder("x", 2), call("y", "f0", "x"), f"library {{ {text} }}"]


GRAPHS = {
    "tensor": (
        [placeholder("x", 1), filled("c", "DT_FLOAT", "float_val: 1", 1 << 20, 1 << 20),
         node("y", "Add", "x", "c")],
        "limit",
    ),
    "input": ([placeholder("x", 1 << 16, 1 << 16), node("y", "Tanh", "x")], "limit"),
    "rank": ([placeholder("x", *[1] * 9), node("y", "Tanh", "x")], "limit of 8"),
    "constants": (
        [placeholder("y0", 1)]
        + [filled(f"c{i}", "DT_FLOAT", f"float_val: {i}.5", 1 << 28) for i in range(8)]
        + [node(f"y{i + 1}", "Pow", f"y{i}", f"c{i}") for i in range(8)],
        "limit",
    ),
    "cycle": (
        [placeholder("x", 1), node("a", "Add", "x", "b"), node("b", "Tanh", "a"),
         node("y", "Tanh", "b")],
        "cycle",
    ),
    "recursion": (library(2, 1, last_calls="f0"), "nest"),
    "nesting": (library(70, 1), "nest"),
    "inlining": (library(40, 2), "limit"),
    "text": (['node { name: "x" op: "NoOp" ' + 'attr { value { func { ' * 9999], "deep"),
}  # fmt: skip


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs_past_a_limit(name, tmp_path):
    nodes, words = GRAPHS[name]
    assert words in refusal("convert", save(tmp_path, *nodes))


def test_calls_within_the_limits_convert(tmp_path):
    pare("convert", save(tmp_path, *library(8, 2)), "-o", tmp_path / "m", "--verify")


def test_folding_does_not_grow_the_file(tmp_path):
    times = filled("times", "DT_INT32", "int_val: 50000000", 1)
    nodes = [constant("c", 1, 2), times, node("t", "Tile", "c", "times"), placeholder("x", 1)]
    source = save(tmp_path, *nodes, node("y", "Pow", "x", "t"))
    pare("convert", source, "-o", tmp_path / "m", preexec_fn=capped)
    assert (tmp_path / "m").stat().st_size < 2000


def test_a_file_over_2_gib(tmp_path):
    with open(tmp_path / "big.pb", "wb") as file:
        file.write(b"\n\x03\n\x01x")
        file.truncate(1 << 31)
    assert "2 GiB" in refusal("convert", tmp_path / "big.pb")


def test_tflite_files_past_a_limit(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(1, np.float32))

    def run(g, *outputs):
        return refusal("run", g.save(tmp_path / "m.tflite", *outputs), tmp_path / "x.npy")

    g = Graph()
    x = g.input([1])
    large = [g.op("TILE", [x, [500_000_000]], [500_000_000]) for _ in range(3)]
    assert "limit" in run(g, *large)

    g = Graph()
    x = g.input([1])
    large = [g.op("FILL", [[500_000_000], np.float32(i)], [500_000_000]) for i in range(3)]
    assert "limit" in run(g, x, *large)

    g = Graph()
    x, first, second = g.input([1]), g.tensor([1]), g.tensor([1])
    g.node("ADD", [x, second], [first], options("Add"))
    g.node("ADD", [x, first], [second], options("Add"))
    assert "before" in run(g, second)


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "model.tflite").write_bytes(b"earlier")
    yield tmp_path / "model.tflite"
    assert (tmp_path / "model.tflite").read_bytes() == b"earlier"


def test_a_write_that_runs_out_of_space(earlier):
    def little_space():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))

    done = pare("convert", META, "-o", earlier, code=2, preexec_fn=little_space)
    assert "cannot write" in done.stderr
    assert os.listdir(earlier.parent) == [earlier.name]
    assert "No space left" in pare("convert", META, "-o", "/dev/full", code=2).stderr


def test_a_read_only_folder(earlier):
    # Root may write anywhere, unless it gives that up.
    plainly = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    earlier.parent.chmod(0o555)
    command = [*plainly, PARE, "convert", META, "-o", earlier]
    done = subprocess.run(command, capture_output=True, text=True)
    earlier.parent.chmod(0o755)
    assert (done.returncode, "Permission denied" in done.stderr) == (2, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_the_write(number, tmp_path):
    g = Graph()
    source = g.save(tmp_path / "big", g.dense(g.input([1, 4096]), np.ones((4096, 4096), "f")))
    folder = tmp_path / "out"
    folder.mkdir()
    pare("convert", source, "-o", folder / "model")
    whole = (folder / "model").read_bytes()
    for _ in range(20):
        (folder / "model").write_bytes(b"earlier")
        process = subprocess.Popen([PARE, "convert", source, "-o", folder / "model"])
        while process.poll() is None and len(os.listdir(folder)) == 1:
            time.sleep(0.0005)
        process.send_signal(number)
        if process.wait() == -number:
            break
    assert process.returncode == -number
    assert (folder / "model").read_bytes() in (b"earlier", whole)
    assert number == signal.SIGKILL or os.listdir(folder) == ["model"]


@pytest.mark.parametrize(
    "command",
    [["convert"], ["sparsify"], ["prune", "--sparsity=0.2"], ["quantize", "--type=dynamic"]],
)
def test_the_output_may_be_the_input(command, tmp_path):
    pare("convert", META, "-o", tmp_path / "first")
    same = shutil.copy(tmp_path / "first", tmp_path / "same")
    pare(*command, tmp_path / "first", "-o", tmp_path / "second")
    pare(*command, same, "-o", same)
    assert same.read_bytes() == (tmp_path / "second").read_bytes()
