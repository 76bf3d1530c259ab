import copy
import hashlib
import pickle
import sys

import pytest

import tvmreg

from helpers import A100, PI, python, refused, rows, succeeded

ORIN = "nvidia/jetson-agx-orin-64gb"


def test_a_tag_with_overrides():
    target = tvmreg.target({"tag": ORIN, "max_num_threads": 512})
    assert (target.kind.name, target.tag, target.keys) == ("cuda", ORIN, ("cuda", "gpu"))
    assert (target.attrs["arch"], target.attrs["max_num_threads"]) == ("sm_87", 512)
    features = target.host.features
    assert (features.has_dotprod, features["has_sve"], features.nosuch) == (True, False, None)


def test_a_tags_host_can_be_replaced_changed_in_part_or_removed():
    assert tvmreg.target(ORIN, PI).host == tvmreg.target(PI)
    assert tvmreg.target({"tag": ORIN, "host": PI}).host == tvmreg.target(PI)
    assert tvmreg.target({"tag": ORIN, "host": None}).host is None
    host = tvmreg.target({"tag": ORIN, "host": {"mcpu": "cortex-a53"}}).host
    assert (host.attrs["num-cores"], host.features.has_dotprod) == (12, False)


def test_the_fingerprint_has_the_documented_form():
    target = tvmreg.target({"kind": "ext_dev", "tag": "a", "model": "é", "host": "c -tag=b"})
    text = '{"host":{"keys":["cpu"],"kind":"c"},"keys":[],"kind":"ext_dev","model":"é"}'
    assert target.fingerprint == hashlib.sha256(text.encode()).hexdigest()


def test_equality_follows_the_fingerprint():
    assert len({tvmreg.target(ORIN), tvmreg.target({"tag": ORIN}), tvmreg.target(A100)}) == 2
    assert tvmreg.target({**A100, "feature.x": 1}) != tvmreg.target({**A100, "feature.x": True})
    assert tvmreg.target(A100) != A100


def test_values_cannot_be_changed():
    spec = {**PI, "mattr": ["+crc"], "feature.x": {"a": [1]}}
    written = copy.deepcopy(spec)
    target = tvmreg.target(spec)
    before = target.export()
    assert spec == written
    spec["mattr"].append("+sve")
    target.export()["feature.x"]["a"].clear()
    for value, name in ((target, "tag"), (target, "new"), (tvmreg.runtime("cpp"), "new")):
        with pytest.raises(AttributeError):
            setattr(value, name, "x")
    with pytest.raises(TypeError):
        target.attrs["mcpu"] = "x"
    assert target.export() == before


def test_values_errors_and_warnings_pickle():
    target = tvmreg.target({"kind": "composite", "devices": ["cuda", ORIN]})
    for value in (target, tvmreg.executor("vm")):
        again = pickle.loads(pickle.dumps(value))
        assert (again, again.findings) == (value, value.findings)
    error = pickle.loads(pickle.dumps(tvmreg.ConfigError(target.findings)))
    assert error.findings == list(target.findings)
    warning = pickle.loads(pickle.dumps(tvmreg.ConfigWarning(target.findings[0])))
    assert warning.finding == target.findings[0]


def test_runtimes_and_executors():
    crt = tvmreg.runtime("crt", {"system-lib": True}, tvm="0.19")
    assert crt.export() == {"name": "crt", "system-lib": True}
    assert tvmreg.executor("aot", tvm="0.19").export() == {"name": "aot", "link-params": True}
    assert tvmreg.executor("vm").export() == {"name": "vm", "exec-mode": "bytecode"}
    assert tvmreg.runtime("cpp", tvm="0.10") == tvmreg.runtime("cpp")
    assert tvmreg.runtime("crt").export() == {"name": "crt"}
    assert "0.10 to 0.19 and 0.27" in refused(tvmreg.runtime, "crt", tvm="0.26")[0].message
    assert "0.10 to 0.19" in refused(tvmreg.executor, "aot", tvm="0.20")[0].message
    assert '"exec-mode"' in refused(tvmreg.executor, "vm", {"exec-mod": "compiled"})[0].hint


# TVM 0.19 refuses these slips, which have one sure meaning, and takes these mistakes.
REPAIRED = [{"system-lib": 1}, {"system-lib": "true"}, {"link-params": 1}, {"unpacked-api": 1}]
STRICTER = [{"interface-api": "bogus"}, {"workspace-byte-alignment": -3}]


@pytest.mark.parametrize(
    "row", [r for r in rows("objects-0.19.jsonl") if r["what"] in ("runtime", "executor")]
)
def test_runtimes_and_executors_agree_with_tvm_0_19(row):
    resolve = getattr(tvmreg, row["what"])
    name, options = row["input"]["name"], row["input"]["options"]
    if "error" in row and options in REPAIRED and "wrong type" in row["error"]:
        assert resolve(name, options, tvm="0.19").attrs[next(iter(options))] is True
    elif name == "vm":  # Relay has no object for it, but compiles for it with relay.vm.compile.
        assert resolve(name, options, tvm="0.19") == resolve(name, options)
    elif "error" in row or options in STRICTER:
        assert refused(resolve, name, options, tvm="0.19")
    else:
        assert resolve(name, options, tvm="0.19").export() == {"name": name, **row["options"]}


def test_good_input_imports_nothing_heavy():
    script = (
        f"import sys, tvmreg; tvmreg.target({ORIN!r}).lower().fingerprint;"
        "print({'tvm', 'jsonschema', 'click', 'difflib', 'ruamel'} & set(sys.modules))"
    )
    assert succeeded(python("-c", script)) == "set()\n"


def test_without_tvm_to_tvm_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tvm", None)
    with pytest.raises(ImportError, match=r"pip install apache-tvm==\S+ apache-tvm-ffi=="):
        tvmreg.target(A100).to_tvm()
