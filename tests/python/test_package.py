"""The package against the C header, its settings, its loading and its examples."""

import os
import re
import subprocess
import sys

import cbx
import pytest
from cbx import _constants, _errors
from fakes import FakeCuPy
from support import ROOT, run_example, run_python

HEADER = (ROOT / "include" / "cbx" / "cbx.h").read_text()
CODE = re.sub(r"/\*.*?\*/", "", HEADER, flags=re.DOTALL)


def header_enumerations():
    for body in re.findall(r"enum \{(.*?)\}", CODE, flags=re.DOTALL):
        values, value = {}, -1
        for name, given in re.findall(r"(CBX_\w+)(?: = (-?\d+))?", body):
            values[name] = value = int(given) if given else value + 1
        values.pop("CBX_RING_FIRST_USER_OUTCOME", None)  # The built-in kernel has none.
        yield values


def test_constants_are_the_headers():
    enumerations = list(header_enumerations())
    numbers = {name: value for each in enumerations for name, value in each.items()}
    numbers |= {name: int(value) for name, value in re.findall(r"#define (\w+) (\d+)\n", CODE)}
    checked = 0
    for name, ours in vars(_constants).items():
        if isinstance(ours, _constants.Enumeration):
            spelled = {ours.prefix + word.upper(): code for word, code in ours.codes.items()}
            assert spelled in enumerations
            checked += 1
        elif name.isupper():
            assert numbers[f"CBX_{name}"] == ours
    assert checked == 11
    statuses = ["CBX_OK", *(f"CBX_ERROR_{word.upper()}" for word in _errors.STATUSES[1:])]
    assert {name: code for code, name in enumerate(statuses)} in enumerations


# The compiler checks the structs' layouts. Their fields reach Python by position.
@pytest.mark.parametrize(
    ("ours", "struct"),
    [
        (cbx.Report, "cbx_report"),
        (cbx.Capabilities, "cbx_capabilities"),
        (cbx.Setting, "cbx_setting"),
        (cbx.Counters, "cbx_counters"),
        (cbx.RingInfo, "cbx_ring_info"),
    ],
)
def test_fields_are_the_headers(ours, struct):
    body = re.search(rf"struct {struct} \{{(.*?)\}}", CODE, flags=re.DOTALL)[1]
    fields = re.findall(r"(\w+)(?:\[\d+\])?;", body)
    hidden = ("struct_size", "reserved", "failed_chunk")
    assert list(ours._fields) == [each for each in fields if each not in hidden]


def test_settings():
    name = "CBX_COALESCE_MAX_GAP"
    before = cbx.settings()[name]
    assert (before.name, before.origin) == (name, "default")
    cbx.set_setting(name, 100)
    assert (cbx.get_setting(name).value, cbx.get_setting(name).origin) == ("100", "call")
    with pytest.raises(ValueError, match=name):
        cbx.set_setting(name, "wide")
    cbx.set_setting(name, None)
    assert cbx.get_setting(name) == before
    cbx.set_setting("CBX_CHECK", True)
    try:
        with pytest.raises(ValueError, match="overlap"):
            cbx.copy([cbx.empty(1)] * 2, [b"a", b"b"])
    finally:
        cbx.set_setting("CBX_CHECK", None)


def test_counters_and_capabilities():
    before = cbx.counters()
    cbx.copy([cbx.empty(3), cbx.empty(4)], [b"abc", b"defg"])
    cbx.trim()
    assert [now - then for now, then in zip(cbx.counters(), before, strict=True)][:4] == [
        1,
        0,
        2,
        7,
    ]
    assert "async" in cbx.capabilities(0).routes
    assert cbx.current_device() < cbx.device_count()


@pytest.mark.on("stand_in")
def test_scratch_memory_is_counted_until_it_is_trimmed():
    table = cbx.empty((4096, 8192))
    cbx.trim()  # After a warm-up, a copy would not wait long for its scratch.
    cbx.copy(list(table[::-1, :4096]), [bytes(4096) for _ in table])
    cbx.synchronize()
    assert cbx.counters().scratch_bytes > 0
    cbx.trim()
    assert cbx.counters().scratch_bytes == 0


@pytest.mark.on("host")
def test_the_host_back_end_refuses_a_frameworks_gpu_array(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", FakeCuPy())
    with pytest.raises(cbx.UnsupportedError, match="CBX_BACKEND is host"):
        cbx.copy(sys.modules["cupy"].ndarray(cbx.empty(1)), b"a")


def import_with(library):
    script = "import cbx; print(open('/proc/self/maps').read())"
    return run_python("-c", script, env={**os.environ, "CBX_LIBRARY": str(library)})


@pytest.mark.on("host")
def test_cbx_library_names_the_library(tmp_path):
    own = os.path.join(os.path.dirname(cbx.__file__), "libcbx.so.1")
    with open(own, "rb") as library:
        (tmp_path / "other.so").write_bytes(library.read())
    loaded = import_with(tmp_path / "other.so").stdout
    assert "other.so" in loaded
    assert own not in loaded


@pytest.mark.on("host")
@pytest.mark.parametrize(
    ("flags", "message"),
    [(None, "cannot load"), ([], "0.9.0 at"), (["-Wl,-soname,libcbx.so.1"], "0.9.0 at")],
)
def test_a_missing_or_old_library_says_where_and_what_to_do(tmp_path, flags, message):
    library = tmp_path / "libcbx.so.1"
    if flags is not None:
        compiler = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", library]
        source = b"unsigned cbx_version(void) { return 900; }"
        subprocess.run([*compiler, *flags], input=source, check=True)
    error = import_with(library).stderr.splitlines()[-1]
    assert error.startswith("ImportError")
    for words in message, f"{library} (from CBX_LIBRARY)", "unset it":
        assert words in error


def test_the_example():
    run_example("python_numpy.py")


@pytest.mark.on("host", "gpu")
def test_the_tour():
    run_example("python_tour.py")


@pytest.mark.on("host")
@pytest.mark.parametrize(
    ("page", "language", "suffix"),
    [
        ("docs/python.md", "python", "py"),
        ("README.md", "python", "py"),
        ("README.md", "cpp", "cpp"),
        ("README.md", "fortran", "f90"),
        ("README.md", "julia", "jl"),
    ],
)
def test_the_manuals_code_is_from_the_examples(page, language, suffix):
    def flush_left(text):
        return re.sub(r"(?m)^ +", "", text)

    paths = (ROOT / "docs" / "examples").glob(f"*.{suffix}")
    examples = flush_left("".join(path.read_text() for path in paths))
    blocks = re.findall(
        f"```{language}\n(.*?)```", flush_left((ROOT / page).read_text()), re.DOTALL
    )
    assert blocks
    assert [block for block in blocks if block not in examples] == []
