"""WAV files in `run` and `--data`, written here byte by byte."""

import pathlib
import shutil
import struct

import numpy as np
import pytest
from harness import ANY_LOSS, TESTDATA, pare, pare_json, refused, run_stock
from recorded import converted
from several_graphs import Program

RATE = 400
# Every format holds these exactly.
CLIP = np.random.default_rng(0).integers(-128, 128, RATE) / 128
PCM, FLOAT, ADPCM, EXTENSIBLE = 1, 3, 17, 0xFFFE
STATED = ["--sample-rate", RATE]
# libsndfile 1.2 never gets to the end of these.
ENDLESS_CHUNKS = bytes.fromhex(
    "4c49535400000000494e464f4953ffbdffffffffffffffffff3affffffffffffffffffffffffffffffffffff"
    "ffffffff5249464600000000000000045400000057415645666d74201000000007000100e803000061747400"
    "010008004c495354260100ffffffffff00014900010101ffffffffffffffffffffffff52ffffff01ff01ffff"
    "ffffffffffffff01ffffff49000057415645666d74ffffffffffff74ffffffff"
)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def chunk(name, data, size=None):
    return (
        name
        + struct.pack("<I", len(data) if size is None else size)
        + data
        + b"\0" * (len(data) % 2)
    )


def wav(values=CLIP, rate=RATE, bits=16, form=PCM, before=b"", after=b"", size=None):
    """`values` has a column for each channel."""
    channels = values.size // len(values) if len(values) else 1
    if form == FLOAT:
        data = values.astype(f"<f{bits // 8}").tobytes()
    elif bits == 8:
        data = (values * 128 + 128).astype("u1").tobytes()
    else:
        data = (values * 2**31).astype("<i4").reshape(-1, 1).view("u1")[:, -bits // 8 :].tobytes()
    frame = channels * bits // 8
    header = struct.pack("<HHIIHH", form, channels, rate, rate * frame, frame, bits)
    if form == EXTENSIBLE:
        header += struct.pack("<HHI", 22, bits, 0) + bytes.fromhex(
            "0100000000001000800000aa00389b71"
        )
    body = b"WAVE" + before + chunk(b"fmt ", header) + before + chunk(b"data", data, size) + after
    return chunk(b"RIFF", body, size)


def saved(data, path="clip.wav"):
    pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
    pathlib.Path(path).write_bytes(data)
    return path


def echo(shape=(1, RATE), dtype="float32", entry=None):
    """A model that gives its input back."""
    g = Program()
    x = g.input([abs(size) for size in shape], dtype=dtype)
    g.graph.tensors[x].shapeSignature = list(shape)
    if entry:
        g.add_metadata("TFLITE_METADATA", entry)
    return g.save(pathlib.Path("echo.tflite"), g.op("RESHAPE", [x, [-1]], [1], dtype=dtype))


def heard(model, data, *flags):
    log = pare("run", model, saved(data), "-o", "results", *flags).stderr
    return list(np.load("results/out0.npy")), log


def listener():
    """Class 0 is loud above zero, and class 1 below."""
    g = Program()
    weights = np.stack([np.ones(RATE), -np.ones(RATE)]) / RATE
    return g.save(pathlib.Path("listener.tflite"), g.dense(g.input([1, RATE]), weights))


@pytest.mark.parametrize(
    "settings",
    [
        *({"bits": bits} for bits in (8, 16, 24, 32)),
        *({"bits": bits, "form": FLOAT} for bits in (32, 64)),
        {"bits": 24, "form": EXTENSIBLE},
        {
            "before": chunk(b"JUNK", b"odd"),
            "after": chunk(b"LIST", b"INFO" + chunk(b"ISFT", b"ab\0")),
        },
        {"size": 0xFFFFFFFF},
        {"before": chunk(b"note", b"unpadded!")[:-1]},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_files_as_programs_save_them(settings):
    values, log = heard(echo(), wav(**settings), *STATED)
    assert values == list(CLIP)
    assert "warning" not in log


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (wav()[:30], "damaged or cut short"),
        (wav()[:500], "cut short, with 456 of its 800"),
        (wav(form=ADPCM), "compressed"),
        (wav()[:36] + ENDLESS_CHUNKS, "damaged"),
        (wav(CLIP[:0]), "no sound"),
        (wav(CLIP * 32768, bits=32, form=FLOAT), "-1 to 1"),
        (wav(CLIP * np.nan, bits=32, form=FLOAT), "nan"),
        (wav(rate=800), "800 Hz, and the model's is 400 Hz"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_cause(data, cause):
    message = refused("run", echo(), saved(data), "-o", "results", *STATED)
    assert cause in message and "clip.wav" in message


def test_an_unstated_rate_is_taken_only_if_it_is_likely_and_never_silently():
    assert "400 Hz is taken" in heard(echo(), wav())[1]
    assert "16000 Hz is taken" in heard(echo(), wav(rate=16000))[1]
    for data in (wav(rate=44100), wav(np.tile(CLIP, 2), 800), wav(np.tile(CLIP, 2), 16000)):
        assert "--sample-rate" in refused("run", echo(), saved(data))


def test_the_rate_of_an_mfcc_node_counts(tmp_path):
    model = converted("audio", tmp_path)
    assert "the model's is 16000 Hz" in refused("run", model, saved(wav(rate=700)))


def test_a_clip_is_padded_or_cut_with_a_warning():
    values, log = heard(echo(), wav(CLIP[:300]), *STATED)
    assert values == [*CLIP[:300], *[0] * 100] and "padded" in log
    values, log = heard(echo(), wav(np.append(CLIP, CLIP / 2)), *STATED)
    assert values == list(CLIP) and "only its start" in log


STEREO = np.stack([CLIP[:200], CLIP[200:]], 1)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([200], STEREO.mean(1)),
        ([200, 1], STEREO.mean(1)),
        ([-1, 1], STEREO.mean(1)),
        ([1, -1], STEREO.mean(1)),
        ([2, 200], np.tile(STEREO.mean(1), 2)),
        ([-1, 200, 2], STEREO.ravel()),
        ([1, 2, 200], CLIP),
    ],
    ids=lambda value: str(value) if isinstance(value, list) else "",
)
def test_inputs_of_each_layout(shape, expected):
    assert heard(echo(shape), wav(STEREO), *STATED)[0] == list(expected)


def test_other_inputs():
    assert heard(echo(dtype="int16"), wav(), *STATED)[0] == list(CLIP * 32768)
    assert "no waveform" in refused("run", echo([1, 40, 10, 1]), saved(wav()), *STATED)
    assert "3 channels" in refused("run", echo([1, 9, 2]), saved(wav(np.zeros((9, 3)))), *STATED)
    assert "--range" in refused("run", echo(), saved(wav()), "--range=0,1")


def test_metadata_from_tflite_support_gives_the_rate_and_the_channels():
    model = echo(entry=(TESTDATA / "metadata/stereo.tflitemeta").read_bytes())
    assert heard(model, wav(STEREO, 8000))[0] == list(STEREO.ravel())
    assert "the model's is 8000 Hz" in refused("run", model, saved(wav(STEREO)))


def test_recordings_calibrate_and_score(out):
    clips = {f"clips/{i % 2}/{i}.WAV": CLIP / 4 + (0.5 - i % 2) * (i + 1) / 20 for i in range(20)}
    for path, values in clips.items():
        saved(wav(values), path)
    saved(b"", "clips/0/song.mp3")
    model = listener()
    words = ["--type", "int8", "--input-type", "float", "--output-type", "float", *ANY_LOSS]
    assert (
        "song.mp3" in pare("quantize", model, "-o", out, "--data", "clips", *words, *STATED).stderr
    )
    x = [np.float32([clips["clips/1/15.WAV"]])]
    np.testing.assert_allclose(run_stock(out, x), run_stock(model, x), atol=0.01)
    assert pare_json("eval", out, "--data", "clips")["top1"] == 1
    rows = [f"{pathlib.Path(path).name},{int(i % 2 or i == 0)}\n" for i, path in enumerate(clips)]
    pathlib.Path("labels.csv").write_text("file,label\n" + "".join(rows))
    archive = shutil.make_archive("clips", "zip", "clips")
    assert pare_json("eval", out, "--data", archive, "--labels", "labels.csv")["top1"] == 0.95

    pathlib.Path("names.txt").write_text("up\ndown\n")
    pare("metadata", out, "-o", out, "--class-names", "names.txt")
    (described,) = pare_json("metadata", out)["metadata"]["inputs"]
    assert (described["sample_rate"], described["channels"]) == (RATE, 1)
    assert pare_json("run", out, "clips/1/15.WAV")["classes"][0]["name"] == "down"

    saved(wav(rate=16000), "clips/1/other.wav")
    for one, whose in ((out, "the model's"), (model, "the first clip's")):
        message = refused("eval", one, "--data", "clips")
        assert "other.wav" in message and f"16000 Hz, and {whose} is 400" in message
