"""Every #include obeys one table, and the runtime names no flag of the tool."""

import pathlib
import re

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[1]
BACKENDS = [f"runtime/delegates/{name}" for name in ("hexagon", "opencl", "simd", "xnnpack")]

# A folder may include itself, what its row names, and whatever those may include. A subfolder
# without a row belongs to its parent.
ALLOWED = {
    "schema": [],
    "runtime/base": [],
    "runtime/model": ["runtime/base", "schema"],
    "runtime/ops": ["runtime/model"],
    "runtime/interpreter": ["runtime/ops"],
    **{backend: ["runtime/interpreter"] for backend in BACKENDS},
    "runtime/api": BACKENDS,
    "runtime/bindings": ["runtime/api"],
    "graph/metadata": ["runtime/model"],
    "graph": ["graph/metadata", "runtime/ops"],
    "graph/tflite": ["graph"],
    "graph/targets": ["graph/tflite", "runtime/api"],
    "converter": ["runtime/base"],
    "converter/building": ["graph"],
    "converter/keras": ["converter", "converter/building"],
    "converter/tensorflow": ["converter", "runtime/ops"],
    "converter/lowering": ["converter/building", "converter/tensorflow"],
    "converter/passes": ["graph"],
    "converter/pipeline": [
        "converter/keras",
        "converter/lowering",
        "converter/passes",
        "graph/targets",
    ],
    "training/data": ["graph/metadata", "runtime/api"],
    "training": ["training/data", "graph"],
    "pruning": ["training", "graph/targets"],
    "quantizer": ["training", "graph/targets"],
    "tools/verify": ["converter/pipeline", "pruning", "quantizer", "tools/report"],
    "tools/report": ["converter/pipeline", "pruning", "quantizer"],
    "tools/search": ["tools/report"],
    "tools/html": ["tools/search", "tools/verify"],
    "tools": ["tools/html"],
}
# Of these folders, others may include only the paths that start so.
PUBLIC = {"graph/targets": ("graph/targets/target.h", "graph/targets/stock/")}

TOPS = sorted({folder.split("/")[0] for folder in ALLOWED})
SOURCES = [
    path.relative_to(ROOT).as_posix()
    for top in TOPS
    for path in sorted((ROOT / top).rglob("*"))
    if path.suffix in (".cc", ".h")
]


def folder_of(path):
    rows = [folder for folder in ALLOWED if path.startswith(folder + "/")]
    assert rows, f"{path} is in no row of the table"
    return max(rows, key=len)


def reach(folder):
    return {folder}.union(*map(reach, ALLOWED[folder]))


def may_include(source, header):
    own, other = folder_of(source), folder_of(header)
    return own == other or (other in reach(own) and header.startswith(PUBLIC.get(other, "")))


def includes_of(source):
    found = re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', (ROOT / source).read_text(), re.M)
    return [path for quote, path in found if quote == '"' or path.split("/")[0] in TOPS]


def test_every_include_is_allowed():
    pairs = [(source, header) for source in SOURCES for header in includes_of(source)]
    assert len(pairs) > len(SOURCES) > 0
    assert [pair for pair in pairs if ".." in pair[1] or not may_include(*pair)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("pruning/prune.cc", "converter/passes/passes.h"),
        ("quantizer/plan.cc", "pruning/masks.h"),
        ("quantizer/plan.cc", "graph/targets/hexagon/rewrites.h"),
        ("runtime/delegates/simd/program.cc", "runtime/delegates/xnnpack/nodes.h"),
        ("training/data/gate.cc", "training/trainer.h"),
    ],
)
def test_the_table_refuses(source, header):
    assert not may_include(source, header)


def test_the_runtime_names_no_flag():
    """Its messages reach the users of the library, who have no command line."""
    runtime = [source for source in SOURCES if source.startswith("runtime/")]
    assert [s for s in runtime if re.search(r'"[^"\n]* --[a-z]', (ROOT / s).read_text())] == []
