"""What is refused in a Keras file, and the flags on one."""

import json
import re
import shutil
import zipfile

import h5py
import pytest
from harness import TESTDATA, assert_close, pare, refused, run_stock
from recorded_models import Case, names

SEQUENTIAL = "partly_frozen"
# No release that installs today writes these. Each has a case, and the layer's name in that.
EARLIER_NAMES = {
    "BatchNormalizationV1": ("partly_frozen.keras2_h5", "BatchNormalization"),
}


def configuration_of(path):
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file.attrs["model_config"]
    with zipfile.ZipFile(path) as archive:
        return archive.read("config.json").decode()


def rewritten(name, folder, old, new, method=zipfile.ZIP_STORED):
    """A .keras file with a change to its configuration."""
    target = folder / "changed.keras"
    with zipfile.ZipFile(Case(name).source) as source, zipfile.ZipFile(target, "w", method) as copy:
        for member in source.namelist():
            content = source.read(member)
            if member == "config.json":
                assert old.encode() in content
                content = content.replace(old.encode(), new.encode())
            copy.writestr(member, content)
    return target


def refusal(source, folder, *flags):
    return refused("convert", source, "-o", folder / "out.tflite", *flags)


def test_every_listed_layer_was_recorded():
    page = (TESTDATA.parent / "docs/ops.md").read_text()
    table = page.split("## Keras layers")[1].split("## Keras ops")[0]
    listed = {name for row in re.findall(r"\| ([^|]+) \|\n", table)[1:] for name in row.split(", ")}
    configurations = " ".join(configuration_of(Case(name).source) for name in names("*.keras*"))
    recorded = set(re.findall(r'"class_name": "(?:\w+>)?(\w+)"', configurations))
    assert len(listed) > 100
    assert listed - recorded == set(EARLIER_NAMES)


@pytest.mark.parametrize("earlier", EARLIER_NAMES)
def test_a_layer_under_its_earlier_name(earlier, tmp_path):
    name, later = EARLIER_NAMES[earlier]
    case = Case(name)
    source = shutil.copy(case.source, tmp_path)
    with h5py.File(source, "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace(
            f'"{later}"', f'"{earlier}"'
        )
        assert earlier in file.attrs["model_config"]
    pare("convert", source, "-o", tmp_path / "m.tflite")
    _, inputs, outputs = case.calls[0]
    case.check(run_stock(tmp_path / "m.tflite", inputs), outputs)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"BatchNormalization"', '"Lambda"', "Lambda"),
        ('"BatchNormalization"', '"MyNorm"', "MyNorm"),
        ('"linear"', '"my_activation"', "my_activation"),
        ('"use_bias": true', '"use_bias": true, "wobble": 3', "wobble"),
        ('"use_bias": true', '"use_bias": false', "weight(s)"),
    ],
)
def test_python_code_and_unknown_settings(old, new, words, tmp_path):
    message = refusal(rewritten(f"{SEQUENTIAL}.keras3", tmp_path, old, new), tmp_path)
    assert words in message and "model.export" in message


def test_a_configuration_past_its_limit(tmp_path):
    deep = '"use_bias": ' + "[" * 300 + "]" * 300
    source = rewritten(f"{SEQUENTIAL}.keras3", tmp_path, '"use_bias": true', deep)
    assert "256" in refusal(source, tmp_path)


def test_compressed_and_unzipped_files_give_the_same_bytes(tmp_path):
    case = Case(f"{SEQUENTIAL}.keras3")
    expected = case.converted(tmp_path).read_bytes()
    zipfile.ZipFile(case.source).extractall(tmp_path / "folder")
    packed = rewritten(f"{SEQUENTIAL}.keras3", tmp_path, "{", "{", zipfile.ZIP_DEFLATED)
    for source in (tmp_path / "folder", packed):
        pare("convert", source, "-o", tmp_path / "again.tflite")
        assert (tmp_path / "again.tflite").read_bytes() == expected


def test_weights_alone(tmp_path):
    zipfile.ZipFile(Case(f"{SEQUENTIAL}.keras3").source).extractall(tmp_path)
    assert "only weights" in refusal(tmp_path / "model.weights.h5", tmp_path)


def external_link(file, path, other):
    file[path] = h5py.ExternalLink(str(other), path)


def soft_link(file, path, _):
    file[path] = h5py.SoftLink("/model_weights")


def external_values(file, path, other):
    file.create_dataset(path, (4, 4), "f4", external=[(str(other), 0, 64)])


def virtual_values(file, path, other):
    layout = h5py.VirtualLayout((4, 4), "f4")
    layout[:] = h5py.VirtualSource(str(other), path, (4, 4))
    file.create_virtual_dataset(path, layout)


@pytest.mark.parametrize("replace", [external_link, soft_link, external_values, virtual_values])
def test_nothing_leads_out_of_the_file(replace, tmp_path):
    other = Case(f"{SEQUENTIAL}.keras2_h5").source
    source = shutil.copy(other, tmp_path)
    with h5py.File(source, "r+") as file:
        paths = []
        file.visit(paths.append)
        kernel = next(path for path in paths if "kernel" in path and file[path].shape == (4, 4))
        del file[kernel]
        replace(file, kernel, other)
    assert "Save the model again" in refusal(source, tmp_path)


@pytest.mark.parametrize("form", ["keras3", "keras3_h5"])
def test_a_file_that_is_cut_short(form, tmp_path):
    whole = Case(f"{SEQUENTIAL}.{form}").source
    (tmp_path / whole.name).write_bytes(whole.read_bytes()[:-2000])
    assert whole.name in refusal(tmp_path / whole.name, tmp_path)


@pytest.mark.parametrize(
    "flags", [["--set", "a=1"], ["--tags", "serve"], ["--signature", "x"], ["--moving-averages"]]
)
def test_flags_for_graphs(flags, tmp_path):
    assert flags[0] in refusal(Case(f"{SEQUENTIAL}.keras3").source, tmp_path, *flags)


def test_a_model_is_cut_after_its_text_layer(tmp_path):
    case = Case("vocabularies.keras3")
    _, _, outputs = case.calls[0]
    layers = json.loads(configuration_of(case.source))["config"]["layers"]
    (embedding,) = (layer for layer in layers if layer["class_name"] == "Embedding")
    lookup = embedding["inbound_nodes"][0]["args"][0]["config"]["keras_history"][0]
    source = rewritten("vocabularies.keras3", tmp_path, '"StringLookup"', '"TextVectorization"')
    assert "--input" in refusal(source, tmp_path)
    model = tmp_path / "cut.tflite"
    pare("convert", source, "-o", model, f"--input={lookup}=1,4", "--output", embedding["name"])
    assert_close(run_stock(model, [outputs[0]]), [outputs[-1]])


def test_tflite_convert_takes_a_keras_file(tmp_path):
    case = Case(f"{SEQUENTIAL}.keras2_h5")
    pare("tflite_convert", f"--keras_model_file={case.source}", f"--output_file={tmp_path / 'm'}")
    _, inputs, outputs = case.calls[0]
    assert_close(run_stock(tmp_path / "m", inputs), outputs)
