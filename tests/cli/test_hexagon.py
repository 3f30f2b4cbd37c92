"""The Hexagon backend as users meet it: its files, its emulator, a mock device and the commands."""

import os
import pathlib
import shutil
import signal
import struct
import subprocess
import time

import numpy as np
import pytest
from harness import ANY_LOSS, FASHION, FASHION_DATA, PARE, pare, pare_json, run_pare, run_stock

FILES = PARE.parent / "lib/pare/hexagon"
MOCK_DEVICE = PARE.parent / "tests/runtime/delegates/hexagon"
ARCHITECTURES = ["v60", "v62", "v65", "v66"]
SOURCE = [FASHION / "model.ckpt.meta", "--input", "images=-1,28,28,1"]
DATA = ["--data", FASHION_DATA / "t10k-images-idx3-ubyte.gz", "--range=0,1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("hexagon")


@pytest.fixture(scope="module")
def float_model(folder):
    pare("convert", *SOURCE, "-o", folder / "float.tflite")
    return folder / "float.tflite"


def quantized(source, path, *flags):
    pare("quantize", source, "-o", path, *DATA, "--samples", 16, "--plain", *flags)
    return path


@pytest.fixture(scope="module")
def model(folder, float_model):
    return quantized(float_model, folder / "uint8.tflite", "--target", "hexagon")


@pytest.fixture(scope="module")
def pruned_model(folder, float_model):
    pare("prune", float_model, "-o", folder / "pruned.tflite", "--sparsity", 0.8, *ANY_LOSS)
    return folder / "pruned.tflite"


def run_command(model, results):
    return ["run", model, FASHION / "in0.npy", "-o", results, "--backend", "hexagon"]


def environment(**changes):
    return {"env": os.environ | {name: str(value) for name, value in changes.items()}}


def assert_exact_on_dsp(model, scratch):
    inputs = [np.load(FASHION / "in0.npy")]
    got = run_pare(model, inputs, scratch, "--backend", "hexagon", "--strict")
    expected = run_pare(model, inputs, scratch, "--backend", "reference")
    np.testing.assert_array_equal(got, expected)


class Elf:
    def __init__(self, path):
        self.data = path.read_bytes()
        self.type, self.machine, _, _, offset, _, self.flags, _, size, count = struct.unpack_from(
            "<HHIIIIIHHH", self.data, 16
        )
        self.segments = [
            struct.unpack_from("<8I", self.data, offset + i * size) for i in range(count)
        ]
        dynamic = next(s for s in self.segments if s[0] == 2)
        self.tags = dict(struct.iter_unpack("<II", self.data[dynamic[1] : dynamic[1] + dynamic[4]]))

    def table(self, layout, address, size):
        """The first segment is mapped from the start of the file, so addresses are offsets."""
        return list(struct.iter_unpack(layout, self.data[address : address + size]))

    def symbols(self):
        """Each name, with its binding and whether it is defined."""
        (_, count) = self.table("<II", self.tags[4], 8)[0]
        return {
            self.data[self.tags[5] + name :].split(b"\0")[0].decode(): (info >> 4, section != 0)
            for name, _, _, info, _, section in self.table("<IIIBBH", self.tags[6], 16 * count)[1:]
        }

    def relocation_types(self):
        parts = [(self.tags.get(a, 0), self.tags.get(b, 0)) for a, b in [(7, 8), (23, 2)]]
        return {info & 0xFF for part in parts for _, info, _ in self.table("<III", *part)}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_skel_has_the_layout_and_imports_that_the_dsp_loader_takes(architecture):
    elf = Elf(FILES / f"libpare_{architecture}_skel.so")
    assert (elf.type, elf.machine, f"v{elf.flags:x}") == (3, 164, architecture)
    loads = [segment for segment in elf.segments if segment[0] == 1]
    assert [flags for *_, flags, _ in loads] == [5, 6]  # RX, then RW
    assert loads[0][1:3] == (0, 0)
    assert all(offset % 4096 == 0 and address % 4096 == 0 for _, offset, address, *_ in loads)
    needed, text_relocations, gnu_hash = 1, 22, 0x6FFFFEF5
    assert not {needed, text_relocations, gnu_hash} & elf.tags.keys()
    hexagon_version = 0x70000001
    assert elf.tags[hexagon_version] == 3
    assert elf.relocation_types() <= {33, 34, 35}  # GLOB_DAT, JMP_SLOT and RELATIVE
    exported, weak_import = (1, True), (2, False)
    assert elf.symbols() == {
        "pare_skel_handle_invoke": exported,
        "qurt_hvx_lock": weak_import,
        "qurt_hvx_unlock": weak_import,
    }


@pytest.mark.parametrize("target", ["hexagon", "stock-hexagon"])
@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_a_model_for_a_target_runs_wholly_there(float_model, tmp_path, target, kind):
    flags = ["--type", kind] if kind == "int8" else []
    path = quantized(float_model, tmp_path / "m.tflite", "--target", target, *flags)
    report = pare_json("inspect", path, "--target", target, "--strict")
    assert len(report["partitions"]) == 1 and report["multiply_share_on_dsp"] == 1
    assert report["on_cpu"] == report["warnings"] == []
    assert_exact_on_dsp(path, tmp_path)

    image = np.rint(np.load(FASHION / "in0.npy") * 255 - (128 if kind == "int8" else 0))
    (stock,) = run_stock(path, [image.astype(kind)], delegate=False)
    assert stock.dtype == kind
    assert np.mean(stock.argmax(1) == np.load(FASHION / "out0.npy").argmax(1)) >= 14 / 16


def test_sparse_weights_stay_sparse_only_for_our_delegate(pruned_model, tmp_path):
    sparse = quantized(pruned_model, tmp_path / "sparse.tflite", "--target", "hexagon")
    dense = quantized(pruned_model, tmp_path / "dense.tflite", "--target", "stock-hexagon")
    assert sparse.stat().st_size < dense.stat().st_size
    assert_exact_on_dsp(sparse, tmp_path)
    pare("inspect", sparse, "--target", "hexagon", "--strict")
    pare("inspect", dense, "--target", "stock-hexagon", "--strict")
    assert "pare densify" in pare("inspect", sparse, "--target", "stock-hexagon").stdout


def test_float_nodes_are_reported_and_fail_strict(float_model, tmp_path):
    report = pare_json("inspect", float_model, "--target", "hexagon", "--strict", code=1)
    assert report["multiply_share_on_dsp"] == 0 and len(report["on_cpu"]) == report["nodes"]
    assert all("float32" in node["rule"] for node in report["on_cpu"])
    assert "float32" in pare(*run_command(float_model, tmp_path), "--strict", code=1).stderr


def test_bench_counts_packets_and_gives_no_latency(model):
    first, second = (pare_json("bench", model, "--backend", "hexagon") for _ in range(2))
    assert first["emulated"] is True and first["latency_ms"] is None
    assert first["counters"] == second["counters"]
    layers = [layer["counters"] for layer in first["layers"] if "CONV" in layer["op"]]
    assert layers and all(0 < c["packets"] < 2 * c["hvx_instructions"] for c in layers)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_output_names_the_emulator(model, tmp_path, architecture):
    done = pare(*run_command(model, tmp_path), **environment(PARE_HEXAGON_ARCH=architecture))
    assert f"Hexagon {architecture} emulator" in done.stderr


def on_mock_device(model, results, code=0, libraries=MOCK_DEVICE, **settings):
    emulator = FILES / "libpare_fastrpc_emulator.so"
    options = environment(LD_LIBRARY_PATH=libraries, MOCK_EMULATOR=emulator, **settings)
    return pare(*run_command(model, results), code=code, **options).stderr


@pytest.mark.parametrize(("answer", "skel"), [("8d62", "v62"), ("65", "v65"), ("8c73", "v66")])
def test_a_device_gets_its_skel_and_one_call(model, tmp_path, answer, skel):
    log = on_mock_device(model, tmp_path, MOCK_ARCHITECTURE=answer)
    assert f"Hexagon v{answer[-2:]} device" in log and "emulator" not in log
    assert [line[6:] for line in log.splitlines() if line.startswith("mock: ")] == [
        "session 2 3 1",
        f"open file:///libpare_{skel}_skel.so?pare_skel_handle_invoke&_modver=1.0&_dom=cdsp",
        "invoke 0x2030200",
        "close",
    ]


def test_devices_that_cannot_say_or_are_too_old(model, tmp_path):
    log = on_mock_device(model, tmp_path)
    assert "libpare_v60_skel" in log and "unknown architecture" in log
    assert "libpare_v65_skel" in on_mock_device(model, tmp_path, PARE_HEXAGON_ARCH="v65")
    assert "older than" in on_mock_device(model, tmp_path, code=2, MOCK_ARCHITECTURE="55")


def test_a_device_may_have_only_the_versioned_library(model, tmp_path):
    shutil.copy(MOCK_DEVICE / "libcdsprpc.so", tmp_path / "libcdsprpc.so.1")
    log = on_mock_device(model, tmp_path, libraries=tmp_path, MOCK_ARCHITECTURE="66")
    assert "Hexagon v66 device" in log and "mock: invoke" in log


@pytest.mark.parametrize("name", ["libcdsprpc.so", "libcdsprpc.so.1"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:20], "too short"),
        (lambda data: data.replace(b"libc.so.6", b"libq.so.6"), "libq.so.6"),
        (lambda data: data[:18] + struct.pack("<H", 164) + data[20:], "for this CPU"),
    ],
    ids=["cut short", "lacks a dependency", "for another CPU"],
)
def test_a_device_library_that_fails_is_an_error(model, tmp_path, name, damage, message):
    (tmp_path / name).write_bytes(damage((MOCK_DEVICE / "libcdsprpc.so").read_bytes()))
    log = on_mock_device(model, tmp_path / "out", code=2, libraries=tmp_path)
    assert "does not load" in log and message in log
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("variable", ["DSP_LIBRARY_PATH", "ADSP_LIBRARY_PATH"])
def test_the_users_search_path_comes_first(model, tmp_path, variable):
    """As for a skel that they have signed. This one is cut short, which shows that it was read."""
    settings = {variable: tmp_path, "MOCK_ARCHITECTURE": "66"}
    on_mock_device(model, tmp_path, **settings)
    name = "libpare_v66_skel.so"
    (tmp_path / name).write_bytes((FILES / name).read_bytes()[:5000])
    assert "did not load" in on_mock_device(model, tmp_path, code=2, **settings)


def test_the_files_are_found_beside_a_moved_tool(model, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(PARE, tmp_path / "bin")
    (tmp_path / "link").symlink_to(tmp_path / "bin/pare")

    def run():
        command = [tmp_path / "link", *run_command(model, tmp_path / "results")]
        return subprocess.run(command, capture_output=True, text=True)

    assert "PARE_HEXAGON_DIR" in run().stderr
    copy = shutil.copytree(FILES, tmp_path / "lib/pare/hexagon")
    assert run().returncode == 0
    skel = copy / "libpare_v66_skel.so"
    skel.write_bytes(skel.read_bytes()[:5000])
    assert "cut short" in run().stderr
    skel.unlink()
    assert "libpare_v66_skel.so is in no folder" in run().stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"PATH": "/nonexistent"}, "Install qemu-user"),
        ({"PARE_HEXAGON_ARCH": "v61"}, "v60, v62, v65 or v66"),
        ({"PARE_HEXAGON_TIMEOUT": "soon"}, "number of seconds"),
        ({"PARE_HEXAGON_DIR": "/nonexistent"}, "no folder"),
    ],
)
def test_a_backend_that_cannot_start_says_why(model, tmp_path, settings, message):
    options = environment(**settings)
    assert message in pare(*run_command(model, tmp_path / "out"), code=2, **options).stderr
    assert not (tmp_path / "out").exists()
    pare("inspect", model, "--target", "hexagon", "--strict", **options)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class WrappedQemu:
    """A qemu-hexagon of the test's own, whose script writes a process id to $ID."""

    def __init__(self, folder, script, **settings):
        self.id_file = folder / "id"
        (folder / "qemu-hexagon").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "qemu-hexagon").chmod(0o755)
        self.options = environment(
            PATH=f"{folder}:{os.environ['PATH']}",
            ID=self.id_file,
            QEMU=shutil.which("qemu-hexagon"),
            **settings,
        )

    def id(self):
        wait_until(lambda: self.id_file.exists() and self.id_file.read_text().endswith("\n"))
        return int(self.id_file.read_text())

    def assert_gone(self):
        def is_gone():
            try:
                return ") Z " in pathlib.Path(f"/proc/{self.id()}/stat").read_text()
            except OSError:
                return True

        wait_until(is_gone)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo $$ > $ID; echo out of luck >&2; exit 3", "status 3"),
        ("echo $$ > $ID; kill -SEGV $$", "signal 11"),
        ("sleep 100 & echo $! > $ID; wait", "no answer in 1 s"),
    ],
)
def test_an_emulator_that_fails_to_start_is_an_error(model, tmp_path, script, message):
    qemu = WrappedQemu(tmp_path, script, PARE_HEXAGON_TIMEOUT=1)
    assert message in pare(*run_command(model, tmp_path), code=2, **qemu.options).stderr
    qemu.assert_gone()


def start_long_run(model, folder, **settings):
    """Returns once an emulator is at work on the model."""
    qemu = WrappedQemu(folder, 'echo $$ > $ID; exec $QEMU "$@"', **settings)
    labels = ["--labels", FASHION_DATA / "t10k-labels-idx1-ubyte.gz"]
    command = [PARE, "eval", model, *DATA, *labels, "--backend", "hexagon", "--threads", "1"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **qemu.options)

    def is_at_work():
        try:
            ticks = pathlib.Path(f"/proc/{qemu.id()}/stat").read_text().split(") ")[1].split()[11]
        except OSError:
            return False
        return int(ticks) > 20

    wait_until(is_at_work)
    return qemu, process


@pytest.mark.parametrize(
    ("sent", "message"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "no answer")]
)
def test_an_emulator_that_dies_or_hangs_in_a_run_is_an_error(model, tmp_path, sent, message):
    qemu, process = start_long_run(model, tmp_path, PARE_HEXAGON_TIMEOUT=3)
    os.kill(qemu.id(), sent)
    assert message in process.communicate(timeout=60)[1]
    assert process.returncode == 2
    qemu.assert_gone()


def test_a_hung_emulator_does_not_outlive_a_killed_tool(model, tmp_path):
    qemu, process = start_long_run(model, tmp_path)
    os.kill(qemu.id(), signal.SIGSTOP)
    process.kill()
    process.communicate()
    qemu.assert_gone()
