"""The command lines of toco, tflite_convert and freeze_graph."""

import subprocess

import numpy as np
import pytest
from harness import FASHION, PARE, assert_close, load_all, pare, pare_json, run_stock, stock
from recorded import FOLDER, values

IMAGE, SCORES = load_all(FASHION, "in")[0][:1], load_all(FASHION, "out")[0][:1]


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    path = tmp_path_factory.mktemp("legacy") / "frozen.pb"
    pare(
        *("freeze_graph", "--input_meta_graph", FASHION / "model.ckpt.meta", "--input_binary"),
        *(f"--input_checkpoint={FASHION / 'model.ckpt'}", f"--output_graph={path}"),
        "--output_node_names=probabilities",
    )
    return path


def toco(frozen, folder, *flags, code=0):
    ends = ["--input_arrays=images", "--output_arrays=probabilities"]
    target = folder / "out"
    done = pare(
        "toco", "--graph_def_file", frozen, "--output_file", target, *ends, *flags, code=code
    )
    assert target.exists() == (code == 0)
    return target if code == 0 else done.stderr


def test_the_cpp_spelling_through_a_link_gives_the_same_file(frozen, tmp_path):
    model = toco(frozen, tmp_path, "--input_shapes", "1,28,28,1")
    assert_close(run_stock(model, [IMAGE]), [SCORES])
    (tmp_path / "toco").symlink_to(PARE)
    flags = f"""--input_file={frozen} --output_file={tmp_path}/linked --input_array=images
        --input_format=TENSORFLOW_GRAPHDEF --output_format=TFLITE --inference_type=FLOAT
        --input_shape=1,28,28,1 --output_array=probabilities --noallow_custom_ops"""
    subprocess.run([tmp_path / "toco", *flags.split()], check=True)
    assert (tmp_path / "linked").read_bytes() == model.read_bytes()


def test_tflite_convert_takes_a_saved_model(tmp_path):
    saved = FOLDER / "source_keras_cnn/saved"
    pare("tflite_convert", f"--saved_model_dir={saved}", f"--output_file={tmp_path / 'out'}")
    inputs, expected = values("source_keras_cnn")
    assert_close(run_stock(tmp_path / "out", inputs), expected)


def test_uint8_follows_mean_std_and_default_ranges(frozen, tmp_path):
    flags = ["--inference_type=QUANTIZED_UINT8", "--mean_values=0", "--std_dev_values=255"]
    assert "range" in toco(frozen, tmp_path, *flags, code=2)
    model = toco(frozen, tmp_path, *flags, "--default_ranges_min", "-16", "--default_ranges_max=16")
    detail = stock(model).get_input_details()[0]
    assert (detail["dtype"], detail["quantization"]) == (np.uint8, (pytest.approx(1 / 255), 0))
    scores = run_stock(model, [np.rint(IMAGE * 255).astype(np.uint8)])[0]
    assert (scores.dtype, scores.argmax()) == (np.uint8, SCORES.argmax())


def test_a_float_model_can_take_uint8_inputs(frozen, tmp_path):
    flags = ["--inference_input_type=QUANTIZED_UINT8", "--mean_value=0", "--std_value=255"]
    model = toco(frozen, tmp_path, *flags)
    assert_close(run_stock(model, [np.rint(IMAGE * 255).astype(np.uint8)]), [SCORES])


@pytest.mark.parametrize(
    ("flag", "storage"),
    [("--post_training_quantize", "int8"), ("--quantize_to_float16", "float16")],
)
def test_weight_only_quantization(frozen, tmp_path, flag, storage):
    model = toco(frozen, tmp_path, flag)
    assert pare_json("inspect", model)["layers"][-2]["storage"] == storage
    assert_close(run_stock(model, [IMAGE]), [SCORES], 0.05)


def test_batch_flags(frozen, tmp_path):
    for flag, batch in (("--batch_size=3", 3), ("--variable_batch", -1)):
        model = toco(frozen, tmp_path, flag)
        assert stock(model).get_input_details()[0]["shape_signature"][0] == batch


def test_graphviz(frozen, tmp_path):
    flags = ["--output_format=GRAPHVIZ_DOT", f"--dump_graphviz_dir={tmp_path / 'dump'}"]
    dot = toco(frozen, tmp_path, *flags).read_text()
    assert dot.startswith("digraph") and dot.count("DEPTHWISE_CONV_2D") == 5
    assert (tmp_path / "dump/toco_AT_IMPORT.dot").read_text().count("->") > dot.count("->")


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--output_format=TENSORFLOW_GRAPHDEF", "cannot be honoured"),
        ("--input_shaeps=1", "Did you mean 'input_shapes'"),
        ("--input_shapes=1,2:3", "one shape for each"),
        ("--default_ranges_min=0", "go together"),
    ],
)
def test_refusals(frozen, tmp_path, flag, words):
    assert words in toco(frozen, tmp_path, flag, code=2)


def test_an_ignored_flag_says_so(frozen, tmp_path):
    flags = [f"--graph_def_file={frozen}", f"--output_file={tmp_path / 'out'}"]
    assert "is ignored" in pare("toco", *flags, "--reorder_across_fake_quant").stderr


def test_freeze_graph_leaves_blacklisted_variables(tmp_path):
    flags = [
        f"--input_meta_graph={FASHION / 'model.ckpt.meta'}",
        "--output_node_names=probabilities",
    ]
    target = tmp_path / "partly.pb"
    pare("freeze_graph", *flags, f"--output_graph={target}", "--variable_names_blacklist=stem/beta")
    assert pare_json("inspect", target)["variables"] == 1
