"""Label files and class folders give the right top-1, or a message that names the cause."""

import json
import pathlib
import shutil
import unicodedata

import numpy as np
import pytest
from harness import pare, pare_json, refused, run_stock
from PIL import Image
from small_models import Graph

NAMES = ["bird", "cat", "great dane", "zebra"]
# Each photo's number and class, in the order of the label files.
PAIRS = [(int(n), int(n * 7 // 3 % 4)) for n in np.random.default_rng(0).permutation(24)]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make_model(tmp_path):
    def make(classes, background=0, weights=None, sigmoid=False):
        """A model that gives `picture(c)` class c + background."""
        g = Graph()
        flat = g.op("RESHAPE", [g.input([1, 8, 8, 1]), [1, 64]], [1, 64])
        weights = np.eye(classes, 64, -background) if weights is None else weights
        scores = g.dense(flat, weights)
        g.save(tmp_path / "m.tflite", g.op("LOGISTIC", [scores], [1, 1]) if sigmoid else scores)

    return make


def picture(label):
    return 255 * (np.arange(64) == label).astype("u1").reshape(8, 8)


@pytest.fixture
def photo(tmp_path):
    def save(name, label):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(label)).save(tmp_path / name)

    return save


@pytest.fixture
def table(make_model, photo, tmp_path):
    """Writes the photos of PAIRS, and gives a function that writes their labels."""
    make_model(4)
    for number, label in PAIRS:
        photo(f"photos/{number}.png", label)

    def write(header, form, pairs=PAIRS):
        lines = [
            form.format(
                row=row,
                n=number,
                c=label,
                name=NAMES[label],
                fold=row % 3,
                hot=",".join(str(int(label == k)) for k in range(4)),
                truth=",".join(str(label == k) for k in range(4)),
            )
            for row, (number, label) in enumerate(pairs)
        ]
        (tmp_path / "labels.csv").write_text("\n".join([header, *lines]) + "\n")
        return "--labels", "labels.csv"

    return write


def command(*flags, data="photos"):
    return "eval", "m.tflite", "--data", data, "--range=0,1", "--threads=1", *flags


def assert_all_right(*flags, samples=24, data="photos"):
    done = pare(*command(*flags, data=data), "--json")
    scores = json.loads(done.stdout)
    assert (scores["samples"], scores["top1"]) == (samples, 1)
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("header", "form"),
    [
        (",id,label", "{row},{n},{c}"),
        ("Unnamed: 0,image,class", "{row},{n}.png,{c}"),
        (",0,1", "{row},{n}.png,{c}"),
        ("", "{row},{n}.png,{c}"),
        ("id,filename,target", "{row},{n}.png,{c}"),
        ("filename,fold,label", "{n}.png,{fold},{c}"),
        ("# file fold label", "{n}.png {fold} {c}"),
        ("Label;Image ID", "{c};{n}"),
        ("file,kfold,y", "{n}.png,{fold},{c}"),
        ("file,label,label_id", "{n}.png,x{fold}{c},{c}"),
        ("file,note,label", '{n}.png,"one, or\ntwo",{c}'),
        ('"file" "label"', '"{row}" "{n}.png" {c}'),
        ("filename,bird,cat,dog,target", "{n}.png,{hot}"),
        ("filename,0,1,2,3", "{n},{hot}"),
        ("image,fold,a,b,c,d", "{n},{fold},{truth}"),
        ("filename,label", "{n}.png,{name}"),
        ("Datei;Tier", "{n}.png;{name}"),
        ("The validation labels", "{n}.png {c} x{fold}"),
        ("", "{n}.png {name}"),
        ("", "{n}.png {c} {name}, a kind of {fold}"),
        ("", "/home/someone/export/{n}.PNG,{c}"),
        ("| file | label |\n|---|---|", "| {n}.png | {c} |"),
    ],
)
def test_columns_are_found(header, form, table):
    assert_all_right(*table(header, form))


@pytest.mark.parametrize(
    ("header", "form", "flags"),
    [
        ("", "{n}.png,{fold},{c}", ["--label-column=3"]),
        ("file,group,animal", "{n}.png,{fold},{name}", ["--label-column=Animal"]),
        ("file,label,class", "{n}.png,{fold},{c}", ["--label-column=class"]),
        ("a,b,c", "{row},{n},{c}", ["--file-column=b", "--label-column=c"]),
    ],
)
def test_ambiguous_columns_need_flags(header, form, flags, table):
    labels = table(header, form)
    assert "--label-column" in refused(*command(*labels))
    assert_all_right(*labels, *flags)


def test_columns_for_the_rows_of_an_array(table):
    np.save("rows.npy", [picture(label) for _, label in PAIRS])
    for header, form in [
        (",0", "{row},{c}"),
        ("file,fold,label", "{n}.png,{fold},{c}"),
        ("label", "{name}"),
        ("", "{c} {name}"),
        ("a,b,c,d", "{hot}"),
    ]:
        assert_all_right(*table(header, form), data="rows.npy")


def test_classes_in_another_order(table, make_model, folders):
    make_model(4, weights=np.eye(4, 64)[::-1])
    assert_all_right(*table("file,d,c,b,a", "{n}.png,{hot}"))
    names = table("file,label", "{n}.png,{name}")
    assert "another order" in refused(*command(*names))
    assert pare_json(*command(*names, "--class-order=sorted"))["top1"] == 0
    folders(NAMES, "pets/{name}/{i}.png")
    assert "another order" in refused(*command(data="pets"))


def test_class_names_must_name_every_class(table, make_model):
    make_model(7)
    assert "4 class names (bird, cat" in refused(*command(*table("file,label", "{n}.png,{name}")))


@pytest.mark.parametrize(("ours", "theirs"), [("val", "train"), ("2024", "2023")])
def test_labels_of_another_split(ours, theirs, make_model, photo, tmp_path):
    make_model(4)
    for i in range(4):
        photo(f"photos/{ours}/{i}.png", i)
        photo(f"photos/{theirs}/{i}.png", 3 - i)
    others = "".join(f"{theirs}/{i}.png {3 - i}\n" for i in range(4))
    (tmp_path / "labels").write_text(others)
    assert f"{theirs}/0.png" in refused(*command("--labels=labels", data=f"photos/{ours}"))
    (tmp_path / "labels").write_text(others + "".join(f"{ours}/{i}.png {i}\n" for i in range(4)))
    assert_all_right("--labels=labels", samples=4, data=f"photos/{ours}")


@pytest.mark.parametrize("name", ["がっこう", "고양이", "ЧАЙ", "a\xa0b"])
def test_names_that_look_the_same(name, make_model, photo, tmp_path):
    make_model(2)
    for i in range(2):
        photo(unicodedata.normalize("NFD", f"photos/{name}{i}.png"), i)
    (tmp_path / "labels").write_text("".join(f"{name.lower()}{i}.png,{i}\n" for i in range(2)))
    assert_all_right("--labels=labels", samples=2)


def test_names_that_differ_only_in_an_accent(make_model, photo, tmp_path):
    make_model(2)
    photo("photos/é.png", 0)
    photo("photos/è.png", 1)
    (tmp_path / "labels").write_text("è.png,1\né.png,0\n")
    assert_all_right("--labels=labels", samples=2)
    (tmp_path / "labels").write_text("è.png,1\né.png,0\n", encoding="cp1252")
    assert "UTF-8" in refused(*command("--labels=labels"))


@pytest.fixture
def folders(photo):
    def save(names, form="photos/{name}/{i}.png"):
        for label, name in enumerate(names):
            for i in range(24 // len(names)):
                photo(form.format(name=name, i=i, split=["train", "val"][i % 2]), label)

    return save


@pytest.mark.parametrize(
    ("names", "form"),
    [
        (["cat", "dog"], "photos/{split}/{name}/{i}.png"),
        (["cat", "dog"], "photos/{name}/{split}/{i}.png"),
        (["cat", "dog"], "photos/pets/{split}2017/{name}/{i}.png"),
        (["cat", "dog"], "photos/1/{name}/{i}.png"),
        (["bus", "car", "train"], "photos/{name}/{i}.png"),
        (list(range(12)), "photos/{name}/{i}.png"),
        (sorted(map(str, range(12))), "photos/{name}/{i}.png"),
        (list(range(1, 13)), "photos/{name}/{i}.png"),
        (sorted(map(str, range(1, 13))), "photos/{name}/{i}.png"),
    ],
)
def test_class_folders(names, form, make_model, folders):
    make_model(len(names))
    folders(names, form)
    assert_all_right()
    shutil.make_archive("photos", "zip", ".", "photos")
    assert_all_right(data="photos.zip")


def test_an_order_that_the_model_does_not_show(make_model, folders):
    make_model(12, weights=np.zeros((12, 64)))
    folders(range(12))
    assert "--class-order" in refused(*command())
    make_model(12)
    assert pare_json(*command("--class-order=sorted"))["top1"] == pytest.approx(2 / 12)


def test_folders_that_only_sort_the_photos(make_model, photo):
    make_model(2)
    for i in range(24):
        photo(f"photos/{['day', 'night'][i // 12]}/{i}.png", i % 2)
    assert "no better than chance" in refused(*command())
    assert pare_json(*command("--class-order=sorted"))["top1"] == 0.5


def test_an_image_beside_the_class_folders(make_model, folders, photo):
    make_model(3)
    folders(["cat", "dog", "fox"])
    photo("photos/a preview.png", 2)
    done = pare(*command(), "--json")
    assert "a preview.png" in done.stderr
    assert json.loads(done.stdout).items() >= {"samples": 24, "top1": 1}.items()


@pytest.mark.parametrize("classes", [5, 1001])
def test_a_background_class(classes, table, make_model):
    labels = table("", "{n}.png {c}")
    for background in (0, 1):
        make_model(classes, background)
        assert_all_right(*labels)
    assert pare_json(*command(*labels, "--label-offset=0"))["top1"] == 0


def test_a_background_class_beside_named_folders(make_model, folders):
    make_model(4, background=1)
    folders(["cat", "dog", "fox"])
    assert_all_right()


def test_labels_that_may_be_shifted_are_refused(table, make_model):
    labels = table("", "{n}.png {c}")
    make_model(10, background=1)
    assert "--label-offset=1" in refused(*command(*labels))
    make_model(1001, weights=np.eye(1001, 64, -500))
    assert "--label-offset" in refused(*command(*labels))


def test_one_sigmoid_learns_its_labels(make_model, folders):
    wrong_way = np.full((1, 64), 0.1)
    wrong_way[0, 1] = -0.1
    make_model(1, weights=wrong_way, sigmoid=True)
    folders(["cat", "dog"])
    pare(
        *("prune", "m.tflite", "-o", "tuned.tflite", "--layers=*", "--sparsity=0.02"),
        *("--data=photos", "--range=0,1", "--class-order=sorted", "--max-drop=100"),
        *("--steps=200", "--distill=0", "--rate=0.2", "--threads=1"),
    )
    inputs = [picture(label).reshape(1, 8, 8, 1) / np.float32(255) for label in (0, 1)]
    cat, dog = (run_stock("tuned.tflite", [x])[0].item() for x in inputs)
    assert cat < 0.5 < dog


@pytest.mark.parametrize(
    "flag", ["--label-offset=1", "--label-column=2", "--file-column=1", "--class-order=sorted"]
)
def test_flags_about_labels_need_labels(flag, table):
    assert flag.split("=")[0] in refused(*command("--against=m.tflite", flag))


def test_folders_are_no_labels_for_a_regression(make_model, photo):
    make_model(1, weights=np.full((1, 64), 30.0))
    for i in range(24):
        photo(f"photos/day{i % 2}/{i}.png", i)
    done = pare(
        "quantize",
        "m.tflite",
        "-o",
        "out",
        "--type=float16",
        "--data=photos",
        "--range=0,1",
        "--json",
    )
    assert json.loads(done.stdout)["top1"] is None and "warning" not in done.stderr


def test_a_flag_beside_class_names_is_ambiguous(table):
    labels = table("file,target,class_name", "{n}.png,{fold},{name}")
    text = pathlib.Path("labels.csv").read_text().replace(",2,", ",0,")
    pathlib.Path("labels.csv").write_text(text)
    assert "--label-column" in refused(*command(*labels))
