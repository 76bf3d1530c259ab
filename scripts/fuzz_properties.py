"""What must hold of each parser on any text, and texts to start from."""

import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tvmreg
from tvmreg import signatures
from tvmreg.artifacts import (
    archives,  # noqa: F401
    foreign,  # noqa: F401
)
from tvmreg.base.data import thaw
from tvmreg.base.findings import first_error
from tvmreg.builds import loading
from tvmreg.builds.assembling import Choices
from tvmreg.builtin.cpu.toolchains import (
    clang,  # noqa: F401  For atheris to instrument.
    cmake,  # noqa: F401  For atheris to instrument.
    gcc,  # noqa: F401  For atheris to instrument.
)
from tvmreg.devices import verdicts
from tvmreg.devices.code import code_in
from tvmreg.devices.device import read_device
from tvmreg.files import (
    yaml_text,  # noqa: F401
)
from tvmreg.files.documents import Document
from tvmreg.resolving.context import Context
from tvmreg.resolving.shortest_form import option_string
from tvmreg.tuning import Trace
from tvmreg.tuning.db import lines
from tvmreg.tuning.db.records import Records

TESTS = Path(__file__).resolve().parent.parent / "tests"
REGISTRY = tvmreg.Registry(plugins=[])
_DEVICE = read_device(REGISTRY.catalog, "cuda -arch=sm_89 -host='llvm -mcpu=znver4'")
WORDS = [
    *"\"'\\[]{}(),:=#-+*%.\t\n\ré\0\x1b\u2028\x85\ufeff",
    *["null", "true", "None", "-1", "0", "1e999", "9" * 30, "//", "/*", "->", '"""', "'''", "[["],
    *["&a", "*a", "<<", "!!str", "---", "\\u0000", "\\ud800", "\\x41", " -host=", " -mattr="],
]

warnings.simplefilter("ignore", tvmreg.ConfigWarning)


@contextmanager
def _may_refuse() -> Iterator[None]:
    try:
        yield
    except tvmreg.ConfigError as error:
        first_error(error)
        _are_fit_to_print(error.findings)


def _are_fit_to_print(findings: Any) -> None:
    for finding in findings:
        assert finding.code != "plugin-error", finding
        assert (finding.message + finding.hint + finding.path).isprintable(), ascii(finding)
        assert len(finding.message + finding.hint) < 1500, finding


def strings(text: str) -> None:
    if "native" in text.lower() or "from" in text.lower():  # These would look at the machine.
        return
    with _may_refuse():
        _are_fit_to_print(REGISTRY.build_config(text, tvm="0.19").findings)
    target = None
    with _may_refuse():
        target = REGISTRY.target(text, checks=False)
        written = option_string(Context.of(REGISTRY.catalog), target)
        assert REGISTRY.target(written, checks=False) == target
    assert target is None or REGISTRY.target(target.export(), checks=False) == target


def triples(text: str) -> None:
    triple, _, rest = text.partition(" ")
    cpu, *flags = rest.split(" ")
    if "native" in cpu.lower():
        return
    spec = {"kind": "llvm", "mtriple": triple, "mattr": flags, **({"mcpu": cpu} if cpu else {})}
    findings = REGISTRY.check(spec)
    _are_fit_to_print(findings)
    if all(finding.severity != "error" for finding in findings):
        target = REGISTRY.target(spec)
        assert REGISTRY.target(target.export()) == target
        for tool in ("clang", "gcc", "cmake"):
            with _may_refuse():
                REGISTRY.flags(target, tool)


def signature(text: str) -> None:
    info = None
    with _may_refuse():
        info = signatures.parse(text)
    if info is not None:
        assert signatures.parse(str(info)) == signatures.from_json(info.to_json()) == info
        assert signatures.base_check(info, info) is signatures.BaseCheckResult.PASS
    if isinstance(info, signatures.FuncStructInfo) and info.params:
        with _may_refuse():
            signatures.derive_call(info, info.params[::-1])


def _use(data: Any) -> None:
    trace = None
    with _may_refuse():
        trace = Trace.from_json(data)
    if trace is not None:
        python = trace.as_python()
        assert "".join(python).isprintable()
        compile("\n".join(python), "trace", "exec")
        assert Trace.from_json(trace.as_json()) == trace
        assert trace.simplified().simplified() == trace.simplified()


_RECORDS = Records(REGISTRY.catalog, 6, 27, "0.27.0")


def traces(text: str) -> None:
    """A line of a database. What is written for it must be sound, and the same."""
    for entry in lines.values_on(1, text + "\n"):
        if isinstance(entry, lines.Flaw):
            _are_fit_to_print([entry.finding])
            continue
        record, flaws = _RECORDS.read(entry)
        _are_fit_to_print([flaw.finding for flaw in flaws])
        if record:
            (again,) = lines.values_on(1, record.text(record.workload) + "\n")
            assert isinstance(again, lines.JsonLine)
            assert again.data == [record.workload, thaw(record.parts)]
            _use(record.parts.trace)


def index_maps(text: str) -> None:
    block = ["GetSBlock", [], ["B", "main"], ["b0"]]
    sample = ["SampleCategorical", [], [[4], [1]], ["v9"]]
    layout = ["TransformLayout", ["b0", text], [0, 1, None, False], []]
    _use([[block, sample, layout, ["AnnotateBufferAccess", ["b0", 0, 0, text], [], []]], []])


def _positions(syntax: str) -> Callable[[str], None]:
    def holds(text: str) -> None:
        document = None
        with _may_refuse():
            document = Document("file", text.replace("\r", "\n"), syntax)
        if document is None:
            return
        offsets = document._offsets
        assert all(0 <= offset <= len(text) for offset in offsets.values())
        # In YAML, what an alias brings has the alias's place.
        assert syntax == "yaml" or set(_steps(document.data, ())) <= offsets.keys()
        if "native" not in text.lower() and "from" not in text.lower():
            with _may_refuse():
                _are_fit_to_print(loading.load_document(Choices.of(REGISTRY.catalog), document)[1])

    return holds


def artifact_holds(data: bytes) -> None:
    """Any bytes give findings that are fit to print, and an answer."""
    with tempfile.NamedTemporaryFile(suffix=".so") as file, _may_refuse():
        file.write(data)
        file.flush()
        code = code_in(REGISTRY.catalog, file.name)
        _are_fit_to_print(verdicts.compare(REGISTRY.catalog, code, _DEVICE).findings)


def device(text: str) -> None:
    """A copy of /proc/cpuinfo, or a device file."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file, _may_refuse():
        file.write(text)
        file.flush()
        found = read_device(REGISTRY.catalog, file.name)
        for target in found.targets:
            verdict = verdicts.compare(REGISTRY.catalog, code_in(REGISTRY.catalog, target), found)
            _are_fit_to_print(verdict.findings)
            assert "plugin" not in str(verdict.findings).replace("no plugin says", "")


def _steps(value: Any, steps: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    yield steps
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _steps(item, (*steps, key))


def _rows(name: str) -> list[Any]:
    return [json.loads(line) for line in (TESTS / "data" / name).read_text().splitlines()]


_ODD = {
    "json": '// a\n{"builds": {"a\\"b": {"target": ["c", {"kind": "c",},], /* b */ "attrs": {}}}}',
    "toml": "[[builds.'a b'.workspace_memory_pools]] # c\npool_name = '''\nx''''\n"
    '[builds."a b".workspace_memory_pools.x]\nd = 1979-05-27 07:32:00\n'
    'e.f = [[1.5, {g."h" = """\\\n"""}], # i\n]\n',
    "yaml": "%YAML 1.2\n---\nbuilds:\n  a: &a\n    target: >-\n      c\n  ? b\n  : {<<: *a}\n"
    "tags:\n\tx/y: ['c', !!str 1]\n...\n",
}


def _files(suffix: str) -> Callable[[], list[str]]:
    paths = [*TESTS.glob(f"builds/bad/*.{suffix}"), *TESTS.parent.glob(f"docs/example/*.{suffix}")]
    return lambda: [_ODD[suffix], *(path.read_text() for path in sorted(paths))]


def _trace_seeds() -> list[str]:
    rest = [[0.5], {"kind": "llvm"}, [["TENSOR", "int8", [2]]]]
    return [json.dumps([0, [row["json"], *rest]]) for row in _rows("tuning/traces.jsonl")[:41]]


def _map_seeds() -> list[str]:
    rows = (instruction for row in _rows("tuning/traces.jsonl") for instruction in row["json"][0])
    found = (value for row in rows for value in row[1] + row[2] if str(value).startswith("{\n"))
    return [lines.dumps(json.loads(text.replace('"v1"', '"v9"'))) for text in found]


def _signature_seeds() -> list[str]:
    rows = [row for row in _rows("signatures.jsonl") if row["op"] == "call"]
    return sorted({str(signatures.from_json(row["func"])) for row in rows})


_TRIPLES = [
    "aarch64-linux-gnu cortex-a76+nocrypto +dotprod",
    "armv7a-unknown-linux-gnueabihf cortex-a7 +neon -vfp4",
    "thumbv8.1m.main-none-eabi cortex-m55 +nodsp",
    "x86_64-pc-windows-msvc19.0 znver3 +AVX2",
    "riscv64gc-linux-gnu sifive-u74 +v +zba",
    "arm64-apple-macos13.0 apple-m1",
    "wasm32-wasi  +simd128",
]

_CPUINFO = [
    "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t: 85\nflags\t: fpu lm avx\n",
    "Features\t: fp asimd sve2\nCPU implementer\t: 0x41\nCPU part\t: 0xd47\n",
    "model name: (v7l)\nFeatures: half vfp neon\nCPU implementer: 0x41\nCPU part: 0xc07\n",
    "isa : rv64imafdcv_zba_zve64d\nuarch : sifive,u74-mc\nmvendorid : 0x489\n",
    "cpu : POWER9\n",
]

PARSERS: dict[str, tuple[Callable[[str], None], Callable[[], list[str]]]] = {
    "strings": (strings, lambda: [row["input"] for row in _rows("strings-0.19.jsonl")]),
    "triples": (triples, lambda: _TRIPLES),
    "signatures": (signature, _signature_seeds),
    "traces": (traces, _trace_seeds),
    "devices": (device, lambda: [*_CPUINFO, (TESTS / "data/device-1.json").read_text()]),
    "index-maps": (index_maps, _map_seeds),
    **{syntax: (_positions(syntax), _files(syntax)) for syntax in ("json", "toml", "yaml")},
}
