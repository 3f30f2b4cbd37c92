"""Task metrics: against pycocotools, against their formulas, and as limits."""

import contextlib
import io
import json

import numpy as np
import pytest
from harness import pare, pare_json, refused, run_stock
from networks import arithmetic, convolution, weights
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from small_models import Graph, options

SIDE, CLASSES, COUNT = 64, 3, 12
CELLS = 8 * 8 + 4 * 4 + 2 * 2
CATEGORIES = [2, 5, 9]
SCALED = ["--range=0,1"]


def write_photos(folder, count=COUNT, side=SIDE):
    """Returns them as the models see them."""
    folder.mkdir()
    small = np.random.default_rng(0).integers(0, 256, (count, 8, 8, 3), np.uint8)
    images = small.repeat(side // 8, 1).repeat(side // 8, 2)
    for i, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{i:02}.png")
    return (images / 255).astype("float32")


def shares(g, x, seed, shape):
    """Numbers from 0 to 1 that depend on the photo."""
    count = int(np.prod(shape))
    matrix = 8 * weights(np.random.default_rng(seed), count, g.graph.tensors[x].shape[1])
    logits = g.dense(x, matrix, -matrix.sum(1) / 2)
    return g.op("RESHAPE", [g.op("LOGISTIC", [logits], [1, count]), shape], shape)


def detector(path, layout):
    g = Graph()
    window = {"strideW": 8, "strideH": 8, "filterWidth": 8, "filterHeight": 8, "padding": 1}
    pooled = g.op(
        "AVERAGE_POOL_2D", [g.input([1, SIDE, SIDE, 3])], [1, 8, 8, 3], options("Pool2D", **window)
    )
    x = g.op("RESHAPE", [pooled, [1, 192]], [1, 192])

    def scaled(seed, shape, scale, offset=0.0):
        product = arithmetic(g, "MUL", shares(g, x, seed, shape), np.float32(scale), shape)
        return arithmetic(g, "ADD", product, np.float32(offset), shape)

    def classes(shape):
        return g.op("FLOOR", [scaled(3, shape, CLASSES - 0.01)], shape)

    corners = ([0.4, 0.4, 0.4, 0.4], [0, 0, 0.55, 0.55])
    if layout == "lists":
        lists = [shares(g, x, 2, [1, 20]), scaled(1, [1, 20, 4], *corners), classes([1, 20])]
        return g.save(path, *lists)
    if layout == "finished":
        parts = [scaled(1, [1, 20, 4], *corners), shares(g, x, 2, [1, 20, 1]), classes([1, 20, 1])]
        rows = g.op("CONCATENATION", parts, [1, 20, 6], options("Concatenation", axis=2))
        return g.save(path, rows)
    shape = [1, 3 * CELLS, 5 + CLASSES] if "v5" in layout else [1, CELLS, 4 + CLASSES]
    unit = SIDE if "pixels" in layout else 1
    rows = scaled(1, shape, [unit, unit, unit / 2, unit / 2] + [1] * (shape[2] - 4))
    if layout.startswith("v8") and "rows" not in layout:
        rows = g.op("TRANSPOSE", [rows, [0, 2, 1]], [1, shape[2], shape[1]])
    return g.save(path, rows)


def overlap(a, b):
    sides = np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])
    common = np.prod(sides.clip(0))
    return common / (np.prod(a[2:]) + np.prod(b[2:]) - common)


def decoded(outputs, layout):
    """Boxes as left, top, width and height in shares of a side, with their scores and classes."""
    outputs = [output[0].astype("float64") for output in outputs]
    if layout in ("lists", "finished"):
        if layout == "lists":
            scores, corners, classes = outputs[0], outputs[1][:, [1, 0, 3, 2]], outputs[2]
        else:
            corners, scores, classes = outputs[0][:, :4], outputs[0][:, 4], outputs[0][:, 5]
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        return sorted(zip(boxes, scores, classes.astype(int), strict=True), key=lambda d: -d[1])
    rows = outputs[0] if len(outputs[0]) >= CELLS else outputs[0].T
    scores = rows[:, 5:] * rows[:, 4:5] if "v5" in layout else rows[:, 4:]
    boxes = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, 2:4]])
    boxes /= SIDE if "pixels" in layout else 1
    kept = []
    for place in np.argsort(-scores, axis=None, kind="stable"):
        row, label = divmod(int(place), CLASSES)
        if len(kept) == 300 or scores[row, label] <= 0.001:
            break
        if all(c != label or overlap(boxes[row], box) <= 0.7 for box, _, c in kept):
            kept.append((boxes[row], scores[row, label], label))
    return kept


def annotate(model, layout, images, path, categories=CATEGORIES):
    """Writes boxes near the detector's best ones. Returns pycocotools' mAP."""
    random, truth, found = np.random.default_rng(1), [], []
    size = np.array([200, 100, 200, 100])
    for i, image in enumerate(images):
        for rank, (box, score, label) in enumerate(
            decoded(run_stock(model, [image[None]]), layout)
        ):
            entry = {"image_id": 100 - i, "category_id": categories[label]}
            found.append({**entry, "bbox": (box * size).tolist(), "score": score})
            if rank < 5 and random.random() < 0.8:
                near = (box + 0.06 * random.normal(size=4) * np.tile(box[2:], 2)) * size
                entry |= {"id": len(truth) + 1, "bbox": near.tolist(), "area": 1}
                truth.append({**entry, "iscrowd": int(random.random() < 0.15)})
    photos = [
        {"id": 100 - i, "file_name": f"{i:02}.png", "width": 200, "height": 100}
        for i in range(len(images))
    ]
    listed = [{"id": i} for i in categories]
    whole = {"info": {}, "images": photos, "annotations": truth, "categories": listed}
    path.write_text(json.dumps(whole))
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(str(path))
        judge = COCOeval(coco, coco.loadRes(found), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return judge.stats[0]


@pytest.mark.parametrize(
    "layout", ["lists", "finished", "v5", "v5 pixels", "v8", "v8 pixels", "v8 rows"]
)
def test_map_equals_pycocotools(layout, tmp_path):
    model, images = detector(tmp_path / "m.tflite", layout), write_photos(tmp_path / "photos")
    expected = annotate(model, layout, images, tmp_path / "truth.json")
    line = ["eval", model, "--data", tmp_path / "photos", *SCALED, "--metric", "map"]
    assert 0.03 < expected < 0.9
    got = pare_json(*line, "--labels", tmp_path / "truth.json")["map"]
    assert got == pytest.approx(expected, abs=1e-4)
    assert pare_json(*line, "--against", model)["map"] == pytest.approx(1)


@pytest.fixture
def detection(tmp_path):
    model, images = detector(tmp_path / "m.tflite", "lists"), write_photos(tmp_path / "photos", 60)
    expected = annotate(model, "lists", images, tmp_path / "truth.json", [1, 2, 3])
    flags = ["--data", tmp_path / "photos", *SCALED, "--metric", "map"]
    return model, [*flags, "--labels", tmp_path / "truth.json"], expected


def test_the_numbering_of_categories_is_found_or_given(detection):
    model, flags, expected = detection
    assert pare_json("eval", model, *flags)["map"] == pytest.approx(expected, abs=1e-4)
    assert pare_json("eval", model, *flags, "--label-offset", 0)["map"] < expected / 2


def test_a_search_is_not_resumed_with_other_boxes(detection, tmp_path):
    model, flags, _ = detection
    line = ["compress", model, "-o", tmp_path / "out.tflite", *flags, "--max-bytes", 100]
    pare(*line, code=1)
    assert "resuming" in pare(*line, code=1).stderr
    truth = json.loads((tmp_path / "truth.json").read_text())
    truth["annotations"][0]["bbox"][0] += 1
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    assert "resuming" not in pare(*line, code=1).stderr


def test_a_limit_counts_in_map(detection, tmp_path):
    model, flags, _ = detection
    out, page = tmp_path / "out.tflite", tmp_path / "page.html"
    line = [model, "-o", out, *flags, "--max-drop", 5]
    report = pare_json("quantize", *line, "--type", "float16")
    assert [loss["measure"] for loss in report["check"]["outputs"]] == ["mAP"]
    pare("verify", out, "--against", model, *flags, "--max-drop", 5)
    ruin = ["--sparsity", 0.9, "--layers", "*", "--report", page]
    report = pare_json("prune", *line, *ruin, code=1)
    scores = report["held_out"]
    assert report["drop"] == pytest.approx(100 * (scores["reference_map"] - scores["map"]))
    assert report["drop"] > 5
    assert all(part in page.read_text() for part in ("mAP", "data:image/png", "<rect"))
    pare("verify", f"{out}.rejected", "--against", model, *flags, "--max-drop", 5, code=1)
    wrong = [*line, "--label-offset", 7, "--type", "float16"]
    assert "even a ruined model" in pare("quantize", *wrong, code=2).stderr


@pytest.mark.parametrize(
    "change,cause",
    [
        (lambda coco: coco["images"].pop(), "no entry for"),
        (lambda coco: coco["images"][0].pop("width"), '"width"'),
        (lambda coco: coco["annotations"][0].update(bbox=[1, 2]), "2 numbers"),
        (lambda coco: coco["annotations"][0].update(category_id=77), "category 77"),
        (lambda coco: coco.update(annotations=[]), "no boxes"),
    ],
)
def test_faults_in_a_coco_file_are_named(detection, change, cause):
    model, flags, _ = detection
    coco = json.loads(flags[-1].read_text())
    change(coco)
    flags[-1].write_text(json.dumps(coco))
    message = refused("eval", model, *flags)
    assert cause in message and "truth.json" in message


def test_boxes_need_their_metric_and_whole_images(detection):
    model, flags, _ = detection
    assert "--metric map" in refused("eval", model, *flags[:3], *flags[5:])
    assert "whole images" in refused("eval", model, *flags, "--crop", 0.9)


def segmenter(path, classes, form="scores"):
    g, kernel = Graph(), weights(np.random.default_rng(0), classes, 3, 3, 3)
    x = convolution(g, g.input([1, 16, 16, 3]), kernel, "NONE", bias=-kernel.sum((1, 2, 3)) / 2)
    if form == "planes":
        x = g.op("TRANSPOSE", [x, [0, 3, 1, 2]], [1, classes, 16, 16])
    if form == "classes":
        x = g.op("ARG_MAX", [x, np.int32(3)], [1, 16, 16], options("ArgMax", outputType=2), "int32")
    return g.save(path, x)


def mean_iou(found, wanted, counted):
    both = [((found == c) & counted, (wanted == c) & counted) for c in range(8)]
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in both if (a | b).any()])


@pytest.mark.parametrize("form", ["scores", "planes", "classes", "black and white"])
def test_miou_on_masks_twice_as_large(form, tmp_path):
    is_binary = form == "black and white"
    images = write_photos(tmp_path / "photos", side=16)
    plain = segmenter(tmp_path / "plain.tflite", 1 if is_binary else 4)
    scores = np.concatenate([run_stock(plain, [image[None]])[0] for image in images])
    found = (scores[..., 0] > 0 if is_binary else scores.argmax(-1)).repeat(2, 1).repeat(2, 2)
    wanted = np.roll(found, 1, axis=2).astype("uint8")
    counted = np.ones_like(wanted, bool)
    counted[:, :5] = is_binary
    (tmp_path / "masks").mkdir()
    for i, values in enumerate(np.where(counted, wanted * (255 if is_binary else 1), 255)):
        mask = Image.fromarray(values.astype("uint8"))
        if form == "scores":
            mask.putpalette(np.random.default_rng(0).bytes(768))
        mask.save(tmp_path / f"masks/{i:02}.png")
    model = plain if is_binary else segmenter(tmp_path / "m.tflite", 4, form)
    line = ["eval", model, "--data", tmp_path / "photos", *SCALED, "--metric", "miou"]
    line += ["--labels", tmp_path / "masks"]
    report = pare_json(*line, "--report", tmp_path / "page.html")
    assert report["miou"] == pytest.approx(mean_iou(found, wanted, counted), abs=1e-3)
    assert (tmp_path / "page.html").read_text().count("data:image/png") == 12
    Image.new("RGB", (32, 32), (128, 0, 0)).save(tmp_path / "masks/03.png")
    assert "holds colours" in refused(*line)


def test_value_metrics_follow_their_formulas(tmp_path):
    images, g = write_photos(tmp_path / "photos", side=16), Graph()
    x = convolution(g, g.input([1, 16, 16, 3]), np.full((3, 3, 3, 3), 1 / 40), "NONE")
    model = g.save(tmp_path / "m.tflite", x)
    made = np.stack([run_stock(model, [image[None]])[0].ravel() for image in images])
    wanted = images.reshape(COUNT, -1)
    np.save(tmp_path / "targets.npy", images)
    errors = ((made - wanted) ** 2).mean(1)
    lengths = np.linalg.norm(made, axis=1) * np.linalg.norm(wanted, axis=1)
    expected = {
        "psnr": np.mean(-10 * np.log10(errors)),
        "cosine": np.mean((made * wanted).sum(1) / lengths),
        "r2": 1 - errors.mean() / wanted.var(0).mean(),
    }
    line = ["eval", model, "--data", tmp_path / "photos", *SCALED, "--labels"]
    for metric, value in expected.items():
        for labels in ("targets.npy", "photos"):
            report = pare_json(*line, tmp_path / labels, "--metric", metric)
            assert report[metric] == pytest.approx(value, rel=1e-4)
    assert pare_json(*line, tmp_path / "targets.npy")["r2"] == pytest.approx(expected["r2"], 1e-4)
    assert "cannot read them" in refused(*line[:-1], "--against", model, "--metric", "map")


def test_a_good_cosine_does_not_excuse_a_constant_answer(tmp_path):
    g, random = Graph(), np.random.default_rng(0)
    x = g.dense(g.input([1, 16]), weights(random, 32, 16), np.full(32, 30.0))
    model = g.save(tmp_path / "m.tflite", x)
    np.save(tmp_path / "x.npy", random.normal(size=(200, 16)).astype("float32"))
    line = ["prune", model, "-o", tmp_path / "out", "--data", tmp_path / "x.npy", "--layers", "*"]
    report = pare_json(*line, "--metric", "cosine", "--sparsity", 0.9999, code=1)
    assert report["held_out"]["cosine"] > 0.99
    assert report["check"]["outputs"][0]["measure"] == "constant answer"


def test_top1_without_labels_counts_only_the_winner(tmp_path):
    matrix = weights(np.random.default_rng(0), 10, 16)
    for name, shift in (("a", 0.0), ("b", 3.0)):
        g = Graph()
        g.save(tmp_path / name, g.dense(g.input([1, 16]), matrix, np.full(10, shift)))
    np.save(tmp_path / "x.npy", np.random.default_rng(1).normal(size=(200, 16)).astype("float32"))
    line = [tmp_path / "b", "--against", tmp_path / "a", "--data", tmp_path / "x.npy"]
    pare("verify", *line, "--max-drop", 2, code=1)
    pare("verify", *line, "--max-drop", 2, "--metric", "top1")
    assert pare_json("eval", *line, "--metric", "top1")["top1"] == 1
