"""Samples and labels, as people really have them."""

import gzip
import io
import os
import struct
import subprocess
import unicodedata

import numpy as np
import pytest
from harness import PARE, pare, pare_json, refused
from PIL import Image, ImageOps
from small_models import Graph, options

SIDE = 16
RANDOM = np.random.default_rng(0)


def photo(width=40, height=24):
    coarse = RANDOM.integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.BILINEAR)


def pixels_seen(path, expected, *flags):
    """Asserts that pare reads `path` as `expected`, by comparing two models that differ by that."""
    shape = [1, *expected.shape]
    models = []
    for name, factor, offset in (("identity", 1.0, 0 * expected), ("constant", 0.0, expected)):
        g = Graph()
        scaled = g.op("MUL", [g.input(shape), np.array(factor)], shape, options("Mul"))
        result = g.op("ADD", [scaled, offset.astype(float)], shape, options("Add"))
        models.append(g.save(path.parent / f"{name}.tflite", result))
    scores = pare_json("eval", models[0], "--against", models[1], "--data", path, *flags)
    assert scores["relative_error"] < 0.005


def fitted(image):
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    square = image.convert("RGB").crop((left, top, left + side, top + side))
    return np.asarray(square.resize((SIDE, SIDE), Image.BILINEAR), float)


@pytest.mark.parametrize(
    ("name", "mode", "settings"),
    [
        *[("a.jpg", mode, {}) for mode in ("RGB", "L", "CMYK")],
        ("a.JPEG", "RGB", {"progressive": True}),
        *[("a.png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        ("a.png", "P", {"transparency": 3}),
        ("misnamed.jpg", "RGB", {"format": "PNG"}),
        *[("a.bmp", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")],
    ],
)
def test_images_are_read_as_pillow_reads_them(name, mode, settings, tmp_path):
    photo(41, 23).convert(mode).save(tmp_path / name, **settings)
    pixels_seen(tmp_path / name, fitted(Image.open(tmp_path / name)), "--range=0,255")


def test_16_bit_png_is_scaled(tmp_path):
    grey = photo().convert("L")
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(tmp_path / "a.png")
    pixels_seen(tmp_path / "a.png", fitted(grey), "--range=0,255")


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(name, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x112] = orientation
    photo().save(tmp_path / name, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / name))
    pixels_seen(tmp_path / name, fitted(upright), "--range=0,255")


def test_preprocessing_flags(tmp_path):
    image, path = photo(), tmp_path / "a.png"
    image.save(path)
    plain = fitted(image)
    pixels_seen(path, plain[..., ::-1] - [9, 50, 99], "--bgr", "--mean", "9,50,99")
    pixels_seen(path, (plain / 255 - 0.1) / [1, 2, 4], "--range=0,1", "--mean=.1", "--std=1,2,4")
    pixels_seen(path, plain.transpose(2, 0, 1) + 1, "--range=1,256")
    pixels_seen(path, fitted(image.convert("L"))[..., :1], "--range=0,255")
    pixels_seen(path, fitted(image.crop((14, 6, 26, 18))), "--range=0,255", "--crop=0.5")
    stretched = np.asarray(image.resize((SIDE, SIDE), Image.BILINEAR), float)
    pixels_seen(path, stretched, "--range=0,255", "--crop=none")


@pytest.fixture
def classifier(tmp_path):
    """Says which of red, green and blue is strongest."""
    g = Graph()
    means = g.op("MEAN", [g.input([1, SIDE, SIDE, 3]), [1, 2]], [1, 3], options("Reducer"))
    return g.save(tmp_path / "colours.tflite", means)


NAMES = ["plain.jpg", "with space 2.JPG", "café, crème.png", "deep/er/x.Bmp"]
CLASSES = [0, 1, 2, 1]
# The last is wrong, so that top-1 shows which label went with which sample.
LABELS = [0, 1, 2, 0]
COLOURS = np.eye(3, dtype=np.uint8)[CLASSES][:, None, None] * np.full((SIDE, SIDE, 1), 200, "uint8")


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    for name, pixels in zip(NAMES, COLOURS, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    for stray in (".DS_Store", "._plain.jpg", "Thumbs.db", "notes.txt"):
        (folder / stray).write_bytes(b"\0\5\x16\7")
    (folder / "deep/loop").symlink_to(folder)
    return folder


def evaluate(model, data, labels):
    scores = pare_json("eval", model, "--data", data, "--labels", labels, "--range=0,1")
    return scores["samples"], scores["top1"]


def lines(form, end="\n"):
    return "".join(form.format(n, label) + end for n, label in zip(NAMES, LABELS, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        lines("{} {} some name").encode(),
        unicodedata.normalize("NFD", lines("{} {}")).encode(),
        lines("{} {}", "\r\n").encode("utf-8-sig"),
        lines("{}\t{}\tname", "\r").encode("utf-16"),
        lines("{};{};", "\n\n").encode("cp1252"),
        ("My labels\n\nfile,label\n" + lines('"{}", {}.0') + ",,\n").encode(),
        lines("{},,{}").encode(),
        lines("./photos/{}  {}").replace("/", "\\").encode(),
        (lines("{} {}") + "gone.jpg 1\nplain.jpg 0").replace("deep/er/", "").encode(),
    ],
)
def test_labels_files_agree(text, classifier, photos, tmp_path):
    (tmp_path / "labels.txt").write_bytes(text)
    assert evaluate(classifier, photos, tmp_path / "labels.txt") == (4, 0.75)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines("{} {}").replace("plain", "plane"), "no line for 'plain.jpg'"),
        (lines("{} {}") + "plain.jpg 2", "line 5: 'plain.jpg' already has another class"),
        (lines("{} red"), "1 class names (red)"),
        (lines("{};{},5"), "line 1"),
        (lines("{},{}").replace(",2", ",NA"), "line 3"),
        (lines("{} 1{}"), "--label-offset"),
    ],
)
def test_bad_labels_are_explained(text, cause, classifier, photos, tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text(text)
    message = refused("eval", classifier, "--data", photos, "--labels", labels, "--range=0,1")
    assert cause in message and "labels.txt" in message


def test_subfolders_are_classes_only_if_they_fit(classifier, tmp_path):
    for index, name in enumerate(["a red", "b green", "c blue", "d more"]):
        (tmp_path / "set" / name).mkdir(parents=True)
        Image.fromarray(COLOURS[index]).save(tmp_path / "set" / name / "0.png")
        command = ("eval", classifier, "--data", tmp_path / "set", "--range=0,1")
        assert pare_json(*command)["top1"] == 1 if index == 2 else "--labels" in refused(*command)


def idx(values):
    return struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape) + values.tobytes()


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (saved(np.save, COLOURS), saved(np.save, LABELS)),
        (saved(np.save, np.asfortranarray(COLOURS, ">f8")), saved(np.save, np.eye(3)[LABELS])),
        (saved(np.savez, COLOURS.astype("f2")), b"label\r\n0\r\n1\r\n2\r\n0\r\n"),
        (saved(np.savez_compressed, y=[1], x=COLOURS[:, None]), saved(np.savetxt, LABELS)),
        (idx(COLOURS), idx(np.uint8(LABELS))),
        (gzip.compress(idx(COLOURS)), gzip.compress(idx(np.uint8(LABELS)))),
    ],
    ids=["npy", "fortran big-endian", "npz", "compressed npz", "idx", "gzipped idx"],
)
def test_array_files_agree(data, labels, classifier, tmp_path):
    (tmp_path / "data").write_bytes(data)
    (tmp_path / "labels").write_bytes(labels)
    assert evaluate(classifier, tmp_path / "data", tmp_path / "labels") == (4, 0.75)
    (tmp_path / "data").write_bytes(data[:-9])
    refused("eval", classifier, "--against", classifier, "--data", tmp_path / "data", "--std=1")


PIXELS = RANDOM.integers(0, 256, (SIDE, SIDE, 3))


@pytest.mark.parametrize(
    "stored",
    [
        *[PIXELS.astype(dtype) for dtype in ("i2", "i8", "f2", "f4", "f8")],
        PIXELS / 255,
        PIXELS / 127.5 - 1,
        np.dstack([PIXELS, PIXELS[..., 0]]).astype("u1"),
    ],
    ids=["i2", "i8", "f2", "f4", "f8", "from 0 to 1", "scaled already", "rgba"],
)
def test_pixels_in_any_type(stored, tmp_path):
    np.save(tmp_path / "a.npy", stored[None])
    pixels_seen(tmp_path / "a.npy", PIXELS / 127.5 - 1, "--range=-1,1")


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (RANDOM.random((4, SIDE, SIDE, 3)), "run from 0 to 1"),
        (PIXELS[None] * 257, "not uint8 pixels"),
        (np.zeros((SIDE, SIDE, 4), "u1"), "first axis"),
        (np.array([PIXELS, PIXELS[1:]], object), "several sizes"),
    ],
)
def test_arrays_that_could_be_misread(stored, cause, classifier, tmp_path):
    np.save(tmp_path / "a.npy", stored)
    flags = ("--against", classifier, "--data", tmp_path / "a.npy", "--range=-1,1")
    assert cause in refused("eval", classifier, *flags)


@pytest.mark.parametrize("flag", ["--crop=0.5", "--bgr", "--range=0,1"])
def test_flags_for_pictures_on_other_samples(flag, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m.tflite", g.dense(g.input([1, 5]), np.eye(5)))
    np.save(tmp_path / "a.npy", RANDOM.standard_normal((9, 5)))
    message = refused("eval", model, "--against", model, "--data", tmp_path / "a.npy", flag)
    assert flag.split("=")[0] in message


def test_a_range_that_is_not_applied_is_named(classifier, tmp_path):
    command = ("eval", classifier, "--against", classifier, "--data", tmp_path / "a.npy")
    for scale, is_named in ((1, False), (3, True)):
        np.save(tmp_path / "a.npy", scale * (PIXELS[None] / 127.5 - 1))
        assert ("--range" in pare(*command, "--range=-1,1").stderr) == is_named


def test_repeating_a_part_of_the_stored_preprocessing(tmp_path):
    g, shape = Graph(), [1, SIDE, SIDE, 3]
    plain = g.save(tmp_path / "plain.tflite", g.op("NEG", [g.input(shape)], shape))
    stored = tmp_path / "stored.tflite"
    pare("convert", plain, "-o", stored, "--range=0,1", "--mean=0.5", "--std=0.25")
    np.save(tmp_path / "a.npy", np.uint8([PIXELS]))
    command = ("eval", stored, "--against", plain, "--data", tmp_path / "a.npy", "--range=0,1")
    expected = np.linalg.norm((PIXELS / 255 - 0.5) * 4 - PIXELS / 255) / np.linalg.norm(
        PIXELS / 255
    )
    assert pare_json(*command)["relative_error"] == pytest.approx(expected, rel=1e-3)
    assert "--std" in refused(*command, "--mean=0.4")


def test_bad_samples_are_named(classifier, photos, tmp_path):
    command = ("quantize", classifier, "-o", tmp_path / "out.tflite", "--type=int8", "--data")
    assert "--range" in refused(*command, photos)
    for name in ("cut.jpg", "cut.png", "cut.bmp"):
        photo(200, 200).save(photos / name)
        (photos / name).write_bytes((photos / name).read_bytes()[:-200])
        assert name in refused(*command, photos, "--range=0,1")
        (photos / name).unlink()
    values = COLOURS.astype("float32")
    values[2, 3, 3, 0] = np.inf
    np.save(tmp_path / "data.npy", values)
    assert "data.npy, sample 2" in refused(*command, tmp_path / "data.npy")
    np.save(tmp_path / "data.npy", values[0])
    assert "first axis" in refused(*command, tmp_path / "data.npy")


def test_preprocessing_is_stored(classifier, photos, tmp_path):
    small = tmp_path / "small.tflite"
    pare("quantize", classifier, "-o", small, "--type=float16", "--range=-1,1", "--bgr")
    (tmp_path / "bgr.txt").write_text(
        "".join(f"{n} {2 - c}\n" for n, c in zip(NAMES, CLASSES, strict=True))
    )
    assert pare_json("eval", small, "--data", photos, "--labels", tmp_path / "bgr.txt")["top1"] == 1


def test_memory_does_not_grow_with_the_samples(classifier, tmp_path):
    def peak_kilobytes(count):
        path = tmp_path / "data.npz"
        np.savez_compressed(path, np.broadcast_to(np.float32(1), (count, SIDE, SIDE, 3)))
        command = [PARE, "eval", classifier, "--against", classifier, "--data", path]
        # A child's peak starts at its parent's size, so a small shell has to be the parent.
        script = '"$@" >/dev/null & p=$!; while grep VmHWM /proc/$p/status; do sleep .01; done'
        # AddressSanitizer would hold on to freed memory.
        env = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0:detect_stack_use_after_return=0"}
        shown = subprocess.run(
            ["sh", "-c", script + "; wait $p", "-", *command], capture_output=True, env=env
        )
        assert shown.returncode == 0
        return int(shown.stdout.split()[-2])

    assert peak_kilobytes(40_000) < peak_kilobytes(10_000) + 30_000  # 92 MB more data
