import json

import pytest

import tvmreg

from helpers import A100, PI, errors, refused, summary


@pytest.mark.parametrize(
    ("spec", "code", "path", "said"),
    [
        ("cdua", "unknown-kind", "", '"cuda"'),
        ({"kind": "cdua"}, "unknown-kind", "kind", '"cuda"'),
        ("nvidia/a100", "unknown-tag", "", '"nvidia/nvidia-a100"'),
        ({"tag": "a100"}, "unknown-tag", "tag", '"nvidia/nvidia-a100"'),
        ({"tag": "cuda"}, "unknown-tag", "tag", 'under "kind"'),
        ({"kind": "arm/rasp4b"}, "unknown-kind", "kind", 'under "tag"'),
        ({"kind": "hip"}, "unknown-kind", "kind", "rocm"),
        ({"kind": 3}, "wrong-type", "kind", "text"),
        ({"knd": "llvm"}, "missing-option", "", '"knd"'),
        ({}, "missing-option", "", "kind or a tag"),
        ({**PI, "num-core": 4}, "unknown-option", "num-core", '"num-cores"'),
        ({**PI, "system-lib": True}, "needs-a-build", "system-lib", '"runtime": {"system'),
        ({**PI, "march": "armv8-a"}, "unknown-option", "march", "mattr"),
        ({**PI, "feature.": 1}, "unknown-option", "feature.", "no option"),
        ({**PI, "num-cores": 0}, "out-of-range", "num-cores", "at least 1"),
        ({**PI, "num-cores": 2**63}, "out-of-range", "num-cores", "64 bits"),
        ({**PI, "num-cores": 10**5000}, "out-of-range", "num-cores", "64 bits"),
        ({**PI, "num-cores": True}, "wrong-type", "num-cores", "whole number"),
        ({**PI, "num-cores": 4.5}, "wrong-type", "num-cores", "whole number"),
        ({**PI, "num-cores": "٤"}, "wrong-type", "num-cores", "whole number"),
        ({**PI, "num-cores": float("nan")}, "bad-value", "num-cores", "finite"),
        ({**PI, "fast-math": 2}, "wrong-type", "fast-math", "true or false"),
        ({**PI, "jit": "orc"}, "bad-choice", "jit", '"orcjit"'),
        ({**PI, "model": 4}, "wrong-type", "model", "quotes"),
        ({**PI, "model": None}, "wrong-type", "model", "null"),
        ({**PI, "model": b"x"}, "wrong-type", "model", "bytes"),
        ({**PI, "model": "\ud800"}, "bad-value", "model", "Unicode"),
        ({**PI, 1: 2}, "wrong-type", "", "key must be text"),
        ({**PI, "num-cores": 1, "num_cores": 2}, "repeated-key", "num_cores", '"num-cores"'),
        ({**PI, "NUM-CORES": 1, "num_cores": 2}, "repeated-key", "num_cores", '"NUM-CORES"'),
        ({**A100, "host": {**PI, "mattr": ["+crc", 1]}}, "wrong-type", "host.mattr[1]", "text"),
        ({**A100, "host": {"mcpu": "x"}}, "missing-option", "host", "kind or a tag"),
        ({**A100, "arch": "ampere"}, "bad-value", "arch", "sm_86"),
        ({**A100, "l2_cache_size_bytes": "4 KB"}, "wrong-type", "l2_cache_size_bytes", "1024"),
        ({**A100, "l2_cache_size_bytes": "0.3 KiB"}, "bad-value", "l2_cache_size_bytes", "whole"),
        ({"kind": "composite", "devices": [A100, "x"]}, "unknown-kind", "devices[1]", '"x"'),
        ({"kind": "composite", "devices": 3}, "wrong-type", "devices", "a list"),
        ({"kind": "nvptx", "mtriple": "x86_64"}, "bad-choice", "mtriple", "nvptx64-nvidia-cuda"),
        ({"kind": "webgpu", "thread_warp_size": 32}, "refused-config", "thread_warp_size", "subgr"),
        ('{kind: "cuda"}', "bad-syntax", "", "column 2"),
        ('{"kind": "c",\n "kind": "c"}', "repeated-key", "", "line 2, column 2"),
        ("  ", "bad-syntax", "", "empty"),
        (None, "wrong-type", "", "null"),
        ("stackvm", "not-in-release", "kind", "0.10 to 0.19"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_has_its_code_path_and_advice(spec, code, path, said):
    (error,) = refused(tvmreg.target, spec)
    assert (error.code, error.path) == (code, path)
    assert said in f"{error.message} {error.hint}"


def test_all_mistakes_come_at_once():
    spec = {"kind": "cuda", "arhc": "sm_80", "max_num_threads": 0, "host": {**PI, "jit": "x"}}
    found = tvmreg.check(spec)
    # That arch is unset goes unsaid: it follows from the typo.
    assert sorted(finding.path for finding in found) == ["arhc", "host.jit", "max_num_threads"]
    with pytest.raises(ValueError, match="arhc") as caught:
        tvmreg.target(spec)
    assert caught.value.findings == found


@pytest.mark.parametrize(
    ("slip", "clean"),
    [
        ({**PI, "fast-math": "true"}, {**PI, "fast-math": True}),
        ({**PI, "fast-math": "False"}, {**PI, "fast-math": False}),
        ({**PI, "num-cores": "8"}, {**PI, "num-cores": 8}),
        ({**PI, "num-cores": 8.0}, {**PI, "num-cores": 8}),
        ({**PI, "num_cores": 8}, {**PI, "num-cores": 8}),
        ({**PI, "-mabi": "aapcs"}, {**PI, "mabi": "aapcs"}),
        ({**PI, "mattr": "+neon,+crc"}, {**PI, "mattr": ["+neon", "+crc"]}),
        ({**PI, "mattr": ["+neon, +crc"]}, {**PI, "mattr": ["+neon", "+crc"]}),
        ({**PI, "mattr": '["+neon"]'}, {**PI, "mattr": ["+neon"]}),
        ({**PI, "mattr": ["crc"]}, {**PI, "mattr": ["+crc"]}),
        ({**PI, "mcpu": "Cortex-A76"}, {**PI, "mcpu": "cortex-a76"}),
        ({**PI, "mcpu": "cortex_a76 "}, {**PI, "mcpu": "cortex-a76"}),
        ({**PI, "jit": "MCJIT"}, {**PI, "jit": "mcjit"}),
        ({**PI, "kind": "LLVM"}, PI),
        ({"kind": "c", "mcpu": "Cortex-M55"}, {"kind": "c", "mcpu": "cortex-m55"}),
        ({"Kind": "c"}, "c"),
        ("NVIDIA/nvidia_a100", "nvidia/nvidia-a100"),
        *[({**A100, "arch": arch}, A100) for arch in ("sm_8.0", "SM80", "compute_80", 80, "8.0")],
        ({"kind": "rocm", "mcpu": "GFX90A"}, {"kind": "rocm", "mcpu": "gfx90a"}),
        (
            {**A100, "shared_memory_per_block": 49152},
            {**A100, "max_shared_memory_per_block": 49152},
        ),
        ({"kind": "composite", "devices": "c"}, {"kind": "composite", "devices": ["c"]}),
    ],
)
def test_a_slip_is_repaired_with_a_warning(slip, clean):
    with pytest.warns(tvmreg.ConfigWarning) as caught:
        target = tvmreg.target(slip)
    assert json.dumps(target.export()) == json.dumps(tvmreg.target(clean).export())
    (finding,) = target.findings
    assert (finding.severity, finding.repaired) == ("warning", True)
    assert (caught[0].message.finding, caught[0].filename) == (finding, __file__)


@pytest.mark.parametrize(
    ("spec", "option", "value"),
    [
        ({**PI, "fast-math": 1}, "fast-math", True),
        ({**PI, "$schema": "x", "mattr": ("+crc",)}, "mattr", ("+crc",)),
        ({**A100, "l2_cache_size_bytes": "1.5 MiB"}, "l2_cache_size_bytes", 1572864),
        ("cuda -arch=sm_80 -max_num_threads=64", "max_num_threads", 64),
        ('\ufeff {"kind": "cuda", /* why */ "arch": "sm_80",}', "arch", "sm_80"),
    ],
)
def test_other_forms_draw_no_finding(spec, option, value):
    target = tvmreg.target(spec)
    assert (repr(target.attrs[option]), target.findings) == (repr(value), ())


@pytest.mark.parametrize(
    ("spec", "severity", "option"),
    [
        ("llvm", "note", "mtriple"),
        ({"kind": "llvm", "mcpu": "skylake"}, "note", "mtriple"),
        ({"kind": "llvm", "mcpu": "cortex-a72"}, "warning", "mtriple"),
        ("cuda", "warning", "arch"),
        ("nvptx", "warning", "mcpu"),
        ("rocm", "warning", "mcpu"),
        ("metal -from_device=0", "warning", "from_device"),
    ],
)
def test_what_tvm_takes_from_the_machine_stays_unset(spec, severity, option):
    target = tvmreg.target(spec)
    assert option not in target.export()
    assert [(f.severity, f.path) for f in target.findings] == [(severity, option)]


def test_kind_beside_a_tag_warns_only_of_what_is_missing():
    tag = "nvidia/nvidia-a100"
    assert summary(tvmreg.check({**A100, "tag": tag})) == [("warning", "kind-beside-tag", "tag")]
    assert tvmreg.check(tvmreg.target({"tag": tag}).export()) == []
    assert tvmreg.check({**A100, "tag": "my label"}) == []


def test_an_ignored_rule_neither_reports_nor_repairs():
    spec = {"kind": "c", "mcpu": "Cortex-M55"}
    for choice in ({"ignore": ["cpu-spelling"]}, {"ignore": "cpu-spelling"}, {"checks": False}):
        target = tvmreg.target(spec, **choice)
        assert (target.attrs["mcpu"], target.findings) == ("Cortex-M55", ())


def test_ignoring_cannot_let_an_invalid_config_through():
    assert errors(tvmreg.check({**PI, "x": 1}, ignore=["unknown-option"]))
    assert errors(tvmreg.check({**PI, "num-cores": "8"}, ignore=["repaired-value"]))


def test_bad_keywords_are_findings_too():
    (finding,) = tvmreg.check(PI, ignore=["unset-tripel"])
    assert (finding.code, finding.hint) == ("unknown-code", 'Did you mean "unset-triple"?')
    for release in ("0.9", "1.0", 0.2, "latest"):
        assert summary(tvmreg.check(PI, tvm=release)) == [("error", "unknown-release", "tvm")]


def test_circles_and_depth_are_refused_briefly():
    spec = {"kind": "c"}
    spec["host"] = spec
    assert [f.code for f in refused(tvmreg.target, spec)] == ["over-limit"]
    wide = {"kind": "composite"}
    for _ in range(40):
        wide = {"kind": "composite", "devices": [wide, wide]}
    assert [f.code for f in refused(tvmreg.target, wide)] == ["over-limit"]
    assert [f.code for f in refused(tvmreg.target, '{"a":' * 5000)] == ["over-limit"]


def test_messages_are_short_and_safe_on_a_terminal():
    (error,) = refused(tvmreg.target, {**PI, "\x1b[2J\x9b" + "x" * 10**6: 1})
    assert len(str(error)) < 400
    assert not {"\x1b", "\x9b"} & set(str(error))


def test_an_unknown_kind_does_not_hide_its_hosts_mistakes():
    assert {f.path for f in tvmreg.check({"kind": "cdua", "host": "lvvm"})} == {"kind", "host"}


def test_a_feature_in_both_spellings_is_repeated():
    spec = {"kind": "c", "feature": {"x": 1}, "feature.x": 2}
    assert summary(tvmreg.check(spec)) == [("error", "repeated-key", "feature.x")]
