"""Standard metadata, against what TFLite Support has written and its Task library has answered."""

import json
import subprocess
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from flatbuffers import flexbuffers
from harness import ANY_LOSS, ROOT, TESTDATA, assert_close, pare, pare_json, refused, run_stock
from PIL import Image
from several_graphs import Program
from small_models import metadata_of, options

PEER = TESTDATA / "metadata"
THEIRS = PEER / "classifier.tflite"
TASK = json.loads((PEER / "classifier.json").read_text())
MEAN, STD = np.array([90, 130, 170]), np.array([40, 60, 20])
SCALING = ["--mean", "90,130,170", "--std", "40,60,20"]
ENTRY = "TFLITE_METADATA"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (8, 8), tuple(TASK["colour"])).save("photo.png")
    (tmp_path / "names.txt").write_text("red\ngreen\nblue\n")
    colours = np.random.default_rng(0).integers(0, 256, (20, 1, 1, 3), "u1")
    np.save("pixels.npy", np.tile(colours, (1, 8, 8, 1)))


def decoded(path, scratch):
    """The entry of a model, or one in a file of its own, as flatc reads it."""
    entry = path.read_bytes() if path.suffix == ".tflitemeta" else metadata_of(path)[ENTRY]
    (scratch / "entry.bin").write_bytes(entry)
    words = ["--json", "--strict-json", ROOT / "schema/metadata.fbs", "--", "entry.bin"]
    subprocess.run(["flatc", *words], cwd=scratch, check=True)
    return json.loads((scratch / "entry.json").read_text())


def ends(path, scratch):
    """The inputs and outputs, without the text that is for people."""
    graph = decoded(path, scratch)["graphs"][0]
    for end in graph["inputs"] + graph["outputs"]:
        del end["name"]
        end.setdefault("bounds", {})
        for item in (end, *end.get("files", [])):
            item.pop("description", None)
    return graph["inputs"], graph["outputs"]


def attached(path):
    with zipfile.ZipFile(path) as archive:
        assert {member.compress_type for member in archive.infolist()} == {zipfile.ZIP_STORED}
        return {name: archive.read(name).decode() for name in archive.namelist()}


def channel_means(g, x):
    return g.op("MEAN", [x, [1, 2]], [1, 3])


def classifier(path, entry=None):
    """The function of THEIRS, with a layer to prune."""
    g = Program()
    scores = g.dense(channel_means(g, g.input([1, 8, 8, 3])), np.eye(3))
    if entry is not None:
        g.add_metadata(ENTRY, entry)
    return g.save(path, g.op("SOFTMAX", [scores], [1, 3], options("Softmax", beta=1.0)))


def scores_of(model, *flags):
    return {c["name"]: c["score"] for c in pare_json("run", model, "photo.png", *flags)["classes"]}


def in_order(model, *flags):
    pare("run", model, "photo.png", "-o", "results", *flags)
    return np.load("results/out0.npy")[0]


TASK_SCORES = pytest.approx([TASK["scores"][name] for name in ("red", "green", "blue")], abs=1e-5)


def test_run_answers_as_the_task_library_does(tmp_path):
    (tmp_path / "out0.npy").touch()
    assert scores_of(THEIRS) == pytest.approx(TASK["scores"], abs=1e-5)
    lines = pare("run", THEIRS, "photo.png", "--top", 2).stdout.splitlines()
    assert [line.split()[-1] for line in lines] == ["name", "red", "green"]
    assert list(scores_of(THEIRS, "--range=0,1")) == ["blue", "green", "red"]
    assert (tmp_path / "out0.npy").exists()


def test_eval_scales_by_the_metadata():
    np.save("labels.npy", ((np.load("pixels.npy") - MEAN) / STD).mean((1, 2)).argmax(1))
    words = ["eval", THEIRS, "--data", "pixels.npy", "--labels", "labels.npy"]
    assert pare_json(*words)["top1"] == 1 > pare_json(*words, "--range=0,1")["top1"]


def test_folders_and_labels_find_their_classes_by_name(tmp_path):
    """In sorted order, blue would be class 0."""
    for name, colour in (("Blue", (0, 0, 255)), ("red", (255, 0, 0))):
        (tmp_path / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (8, 8), colour).save(f"photos/{name}/{name}.png")
    assert pare_json("eval", THEIRS, "--data", "photos")["top1"] == 1
    (tmp_path / "labels.csv").write_text("file,label\nBlue.png,green\nred.png,red\n")
    assert pare_json("eval", THEIRS, "--data", "photos", "--labels", "labels.csv")["top1"] == 0.5


def test_what_is_written_is_what_tflite_support_writes(tmp_path, out):
    plain = classifier(tmp_path / "plain.tflite")
    in_halves = ["--range=0,127.5", "--mean", "45,65,85", "--std", "20,30,10"]
    pare("metadata", plain, "-o", out, *in_halves, "--class-names", "names.txt")
    assert ends(out, tmp_path) == ends(PEER / "float.tflitemeta", tmp_path)
    assert attached(out) == {"labels.txt": "red\ngreen\nblue\n"}
    x = np.ones((1, 8, 8, 3), "f4") * np.float32([1, 2, 3])
    assert_close(run_stock(out, [x]), run_stock(plain, [x]))


def test_quantizing_mends_the_bounds_and_new_flags_the_scaling(tmp_path, out):
    words = ["--type", "uint8", "--data", "pixels.npy", *ANY_LOSS]
    source = classifier(tmp_path / "float.tflite", (PEER / "float.tflitemeta").read_bytes())
    log = pare("quantize", source, "-o", out, *words, "--range=-1,1").stderr
    assert ends(out, tmp_path) == ends(PEER / "uint8.tflitemeta", tmp_path)
    assert "Task library" not in log
    assert "--input-type float" in pare("quantize", source, "-o", out, *words).stderr
    words[1] = "int8"
    assert "refuses an int8 input" in pare("quantize", source, "-o", out, *words).stderr
    assert ends(out, tmp_path)[1][0]["bounds"] == {"lowest": [-128], "highest": [127]}


def test_toco_mends_the_bounds_of_a_quantized_input(tmp_path, out):
    pare("metadata", classifier(tmp_path / "plain.tflite"), "-o", out, "--range=-1,1")
    grid = ["--inference_input_type=UINT8", "--mean_values=128", "--std_dev_values=127.5"]
    pare("toco", f"--graph_def_file={out}", f"--output_file={out}", *grid)
    assert ends(out, tmp_path)[0] == ends(PEER / "uint8.tflitemeta", tmp_path)[0]


@pytest.mark.parametrize(
    "words", [["convert"], ["sparsify"], ["metadata"], ["quantize", "--type", "float16"]], ids=str
)
def test_what_stays_true_keeps_its_bytes(words, out):
    pare(words[0], THEIRS, "-o", out, *words[1:])
    assert metadata_of(out) == metadata_of(THEIRS)
    assert attached(out) == attached(THEIRS)


def test_pruning_with_new_flags_changes_the_scaling(tmp_path, out):
    source = classifier(tmp_path / "uint8.tflite", (PEER / "uint8.tflitemeta").read_bytes())
    pare("prune", source, "-o", out, "--sparsity", 0.3, "--layers", "*", *SCALING, *ANY_LOSS)
    assert ends(out, tmp_path)[0] == ends(PEER / "float.tflitemeta", tmp_path)[0]


def test_a_change_keeps_all_other_fields_and_files(tmp_path, out):
    (tmp_path / "names.txt").write_text('rouge\nvert "pâle"\n<b>%s {}\n')
    pare("metadata", THEIRS, "-o", out, "--class-names", "names.txt", "--author", "Zoë {0}")
    assert decoded(out, tmp_path) == decoded(THEIRS, tmp_path) | {"author": "Zoë {0}"}
    assert attached(out) == attached(THEIRS) | {"labels.txt": 'rouge\nvert "pâle"\n<b>%s {}\n'}
    assert out.read_bytes().count(b"PK\5\6") == 1
    text = pare("metadata", out).stdout
    assert all(part in text for part in ("Zoë {0}", "90, 130, 170", "german.txt (class names, de)"))


def test_bgr_is_not_called_rgb_until_the_model_takes_rgb(tmp_path, out):
    plain = classifier(tmp_path / "plain.tflite")
    log = pare("metadata", plain, "-o", out, *SCALING, "--bgr", "--crop", 0.5).stderr
    assert "cannot say BGR" in log and "cannot say --crop" in log
    assert ends(out, tmp_path)[0][0]["content"]["kind"] == {}
    pixels = np.full((1, 8, 8, 3), TASK["colour"])
    expected = run_stock(plain, [((pixels[..., ::-1] - MEAN) / STD).astype("f4")])
    assert_close([in_order(out)[None]], expected)

    pare("metadata", out, "-o", out, "--to-rgb")
    (image,), _ = ends(out, tmp_path)
    assert image["content"]["kind"] == {"colours": "Rgb"}
    scaling = image["steps"][0]["action"]
    in_an_app = ((pixels - scaling["mean"]) / scaling["std"]).astype("f4")
    assert_close(run_stock(out, [in_an_app]), expected)
    assert_close([in_order(out)[None]], expected)


def test_metadata_that_another_tool_wrote_later_wins(tmp_path):
    g = Program()
    y = channel_means(g, g.input([1, 8, 8, 3]))
    g.add_metadata("pare_preprocessing", b'{"version": 1, "range": [0, 1]}')
    own = g.save(tmp_path / "own.tflite", y)
    assert in_order(own) == pytest.approx(np.divide(TASK["colour"], 255))
    g.add_metadata(ENTRY, (PEER / "float.tflitemeta").read_bytes())
    both = g.save(tmp_path / "both.tflite", y)
    assert in_order(both) == pytest.approx((TASK["colour"] - MEAN) / STD)
    assert "otherwise" in pare("run", both, "photo.png", "-o", "results").stderr


@pytest.mark.parametrize(("scale", "zero_point"), [(1 / 128, 128), (1 / 255, 0), (1, 0)])
def test_a_uint8_input_gets_pixels_as_the_task_library_gives_them(scale, zero_point, tmp_path):
    g = Program()
    x = g.input([1, 8, 8, 3], dtype="uint8")
    y = g.op("RESHAPE", [x, [1, 192]], [1, 192], dtype="uint8")
    for tensor in (x, y):
        grid = fb.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point])
        g.graph.tensors[tensor].quantization = grid
    g.add_metadata(ENTRY, (PEER / "uint8.tflitemeta").read_bytes())
    Image.new("RGB", (8, 8), (0, 250, 3)).save("photo.png")
    assert list(in_order(g.save(tmp_path / "model.tflite", y))[:3]) == [0, 250, 3]


def test_each_input_and_signature_has_its_own_description(tmp_path, out):
    g = Program()
    image, row = g.input([1, 8, 8, 3], "z_image"), g.input([1, 3], "a_row")
    g.sign("both", y=g.op("ADD", [channel_means(g, image), row], [1, 3]))
    g.begin()
    g.sign("other", y=channel_means(g, g.input([1, 8, 8, 3])))
    g.add_metadata(ENTRY, (PEER / "float.tflitemeta").read_bytes())
    model = g.write(tmp_path / "model.tflite")
    np.save("row.npy", np.float32([[0, 100, 200]]))
    expected = (TASK["colour"] - MEAN) / STD + [0, 100, 200]
    pare("run", model, "row.npy", "photo.png", "--signature", "both", "-o", "results")
    assert np.load("results/out0.npy")[0] == pytest.approx(expected)
    assert "--range" in refused("run", model, "photo.png", "--signature", "other")


def test_a_detector_is_described_as_tflite_support_describes_it(tmp_path, out):
    g = Program()
    scores = g.op("RESHAPE", [channel_means(g, g.input([1, 8, 8, 3])), [1, 1, 3]], [1, 1, 3])
    results = [g.tensor(shape) for shape in ([1, 2, 4], [1, 2], [1, 2], [1])]
    g.node("CUSTOM", [np.zeros((1, 1, 4)), scores, [[0.5, 0.5, 0.5, 1.0]]], results)
    g.model.operatorCodes[-1].customCode = "TFLite_Detection_PostProcess"
    settings = {"num_classes": 3, "max_detections": 2, "max_classes_per_detection": 1}
    settings |= {f"{axis}_scale": 1.0 for axis in "xyhw"}
    settings |= {"nms_iou_threshold": 0.5, "nms_score_threshold": 0.1}
    g.graph.operators[-1].customOptions = list(flexbuffers.Dumps(settings))
    model = g.save(tmp_path / "model.tflite", *results)
    pare("metadata", model, "-o", out, *SCALING, "--class-names", "names.txt")
    peer = PEER / "detector.tflitemeta"
    assert ends(out, tmp_path) == ends(peer, tmp_path)
    ours, theirs = (decoded(path, tmp_path)["graphs"][0] for path in (out, peer))
    assert [end["name"] for end in ours["outputs"]] == [end["name"] for end in theirs["outputs"]]
    assert ours["output_groups"] == theirs["output_groups"]
    (found,) = pare_json("run", out, "photo.png")["classes"]
    assert (found["name"], found["score"], found["box"]) == ("red", 1.5, [0.25, 0, 0.75, 1])


def test_names_go_to_the_output_that_has_as_many_classes(tmp_path, out):
    g = Program()
    x = g.input([1, 4])
    model = g.save(tmp_path / "model.tflite", *(g.dense(x, np.ones((n, 4))) for n in (2, 3, 2)))
    (tmp_path / "two.txt").write_text("yes\nno\n")
    assert "--names-for" in refused("metadata", model, "-o", out, "--class-names", "two.txt")
    pare("metadata", model, "-o", out, "--class-names", "two.txt", "--names-for", 2)
    pare("metadata", out, "-o", out, "--class-names", "names.txt")
    files = [
        [attached(out)[f["name"]] for f in end.get("files", [])] for end in ends(out, tmp_path)[1]
    ]
    assert files == [[], ["red\ngreen\nblue\n"], ["yes\nno\n"]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("\ufeffa b\r\n\r\nc, d\r\né \r\n\r\n".encode(), ["a b", "c, d", "é"]),
        ("a\nb\né".encode("utf-16"), ["a", "b", "é"]),
        (b'"a, b",,\n"c ""d""",,\n#e,,\n,,\n', ["a, b", 'c "d"', "#e"]),
        (b"0 cat\n1 big dog\n2 fox\n", ["cat", "big dog", "fox"]),
        (b'2,fox\n0,cat\n1,"a, b"\n', ["cat", "a, b", "fox"]),
        (b"0.0;cat\n;\n1.0;dog\n2.0;fox\n", ["cat", "dog", "fox"]),
        (b"5 cents\n10 cents\n2 euros\n", ["5 cents", "10 cents", "2 euros"]),
        (b"0 fingers\n1 finger\n2 fingers\n", ["0 fingers", "1 finger", "2 fingers"]),
        (b'1\n,\n"\n', ["1", ",", '"']),
    ],
)
def test_class_names_as_people_save_them(text, names, tmp_path, out):
    (tmp_path / "names.txt").write_bytes(text)
    pare("metadata", THEIRS, "-o", out, "--class-names", "names.txt")
    assert attached(out)["labels.txt"].splitlines() == names


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"a\nb\n", "2 names, but the model has 3"),
        (b"name\na\nb\nc\n", "title"),
        (b"a\nb\ncaf\xe9\n", "line 3 is not UTF-8"),
        (b"0,a\n1,b\n3,c\n", "3 comes where 2 should"),
        (b"id,name\n0,a\n1,b\n", "but not 'id,name'"),
        (b"\n\n", "no names"),
    ],
)
def test_class_names_that_do_not_fit_are_refused(text, cause, tmp_path, out):
    (tmp_path / "names.txt").write_bytes(text)
    message = refused("metadata", THEIRS, "-o", out, "--class-names", "names.txt")
    assert cause in message and "names.txt" in message


def test_flags_that_cannot_work_are_refused(tmp_path, out):
    plain = classifier(tmp_path / "plain.tflite")
    assert "--range" in refused("metadata", plain, "-o", out, "--class-names", "names.txt")
    assert "--range" in refused("run", plain, "photo.png")
    assert "without -o" in refused("metadata", THEIRS, "--class-names", "names.txt")
    assert "one per channel" in refused("metadata", plain, "-o", out, "--mean", "1,2")
    assert "--sample-rate" in refused("metadata", THEIRS, "-o", out, "--sample-rate", 8000)
    assert "--bgr" in refused("metadata", THEIRS, "-o", out, "--to-rgb")
    Image.new("RGB", (8, 8)).save("photo.gif")
    assert "JPEG" in refused("run", THEIRS, "photo.gif")


def test_damaged_metadata_is_named_and_can_be_replaced(tmp_path, out):
    model = classifier(tmp_path / "model.tflite", (PEER / "float.tflitemeta").read_bytes()[:200])
    assert "--replace" in refused("metadata", model)
    assert "damaged" in refused("run", model, "photo.png")
    assert in_order(model, *SCALING) == TASK_SCORES
    pare("metadata", model, "-o", out, "--replace", *SCALING)
    assert in_order(out) == TASK_SCORES


def test_a_field_from_a_newer_standard_is_never_lost(tmp_path, out):
    schema = (ROOT / "schema/metadata.fbs").read_text()
    last = "oldest_reader: string;"
    (tmp_path / "newer.fbs").write_text(schema.replace(last, f"{last} future: string;"))
    fields = decoded(PEER / "float.tflitemeta", tmp_path) | {"future": "kept"}
    (tmp_path / "newer.json").write_text(json.dumps(fields))
    subprocess.run(["flatc", "--binary", "newer.fbs", "newer.json"], check=True)
    model = classifier(tmp_path / "model.tflite", (tmp_path / "newer.bin").read_bytes())
    assert in_order(model) == TASK_SCORES
    assert "newer than Pare" in refused("metadata", model, "-o", out, "--range=0,1")
    pare("quantize", model, "-o", out, "--type", "float16")
    assert metadata_of(out)[ENTRY] == metadata_of(model)[ENTRY]
