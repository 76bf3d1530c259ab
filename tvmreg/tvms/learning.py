"""Making the profile of an installed TVM, which a child process asks."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from tvmreg.base.findings import Finding, refusal
from tvmreg.base.releases import FEATURE_KEYS_SINCE, release_of
from tvmreg.base.wording import printable
from tvmreg.bridge import reflection
from tvmreg.catalog.defs.definition import Definition
from tvmreg.llvm import STOCK, tables
from tvmreg.processes.programs import run_program
from tvmreg.tvms.options import learned_option
from tvmreg.tvms.profile import VERSION, LearnedEntry, LearnedOption, Profile

# The child imports the package by its bare name, since importing tvmreg may not be possible.
_START = """
import sys
sys.path.insert(0, sys.argv[1])
from reflection.main import main
del sys.path[0]
main(*sys.argv[2:])
"""
# With these, TVM sees no GPU to guess from, and tvmreg's plugins give it no tags.
_NO_MACHINE = {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": "", "TVMREG_PLUGINS": ""}
# TVM's names for types over the releases, less their namespaces.
_TYPE_NAMES = {
    "bool": "bool BoxBool Bool",
    "int": "int int64_t BoxInt IntImm Integer",
    "float": "float double BoxFloat FloatImm",
    "str": "str String DataType dtype",
    "dict": "Map Dict",
    "target": "Target",
    "list": "Array List",
}
_OURS = {name: ours for ours, names in _TYPE_NAMES.items() for name in names.split()}


class Learning(NamedTuple):
    """`findings` are warnings on what could not be learned."""

    profile: Profile
    findings: list[Finding]


def learn(python: str | None = None, module: str | None = None) -> Learning:
    """Raises ConfigError. Without `python`, it asks the TVM that this process would import."""
    answer = _ask(python, module)
    gaps: list[str] = answer["gaps"]
    release = release_of(answer["version"], answer["has_relay"])
    # A build from between two releases already has the later one's number.
    if answer["takes_feature_keys"]:
        release = max(release, FEATURE_KEYS_SINCE)
    else:
        release = min(release, FEATURE_KEYS_SINCE - 1)
    profile: Profile = {
        "profile_version": VERSION,
        "version": answer["version"],
        "release": f"0.{release}",
        "kinds": _entries(answer["kinds"], gaps),
        "tags": answer["tags"],
        "codegens": answer["codegens"],
        "llvm": answer["llvm"],
        "runtimes": _entries(answer["runtimes"], gaps),
        "executors": _entries(answer["executors"], gaps),
        "pass_options": answer["pass_options"],
        "pipelines": answer["pipelines"],
    }
    messages = (printable(f"could not learn {gap}", 400) for gap in gaps)
    return Learning(profile, [Finding("not-learned", "warning", message) for message in messages])


@cache
def learn_installed() -> Profile:
    from tvmreg.bridge.reflection.finding import module_name

    return learn(module=module_name()).profile


def _ask(python: str | None, module: str | None) -> dict[str, Any]:
    env = dict(_NO_MACHINE)
    if python is None:
        env["PYTHONPATH"] = os.pathsep.join(sys.path)
    hint = "--python names the Python that has TVM, and --import the module that is or brings it."
    with tempfile.TemporaryDirectory(prefix="tvmreg-") as scratch:
        question, answer = (os.path.join(scratch, name) for name in ("question", "answer"))
        with open(question, "w", encoding="ascii") as file:
            json.dump({"module": module, "llvm": _known_llvm()}, file)
        folder = os.path.dirname(os.path.dirname(reflection.__file__))
        command = [python or sys.executable, "-B", "-c", _START, folder, question, answer]
        try:
            run_program(command, env=env, seconds=300)
            if not os.path.exists(answer):
                raise ValueError(f"{command[0]} gave no answer")
        except (FileNotFoundError, ValueError) as error:
            raise refusal("cannot-learn", f"cannot ask TVM: {error}", hint) from None
        with open(answer, encoding="ascii") as file:
            found: dict[str, Any] = json.load(file)
    if "error" in found:
        raise refusal("cannot-learn", printable(found["error"], 500), hint)
    return found


def _known_llvm() -> dict[str, object]:
    architectures = tables.index()["architectures"]
    return {
        family: {
            "words": [word for word, (name, _) in architectures.items() if name == family],
            "cpus": list(STOCK.cpus(family)),
            "features": list(STOCK.features(family)),
        }
        for family in STOCK.families()
    }


def _entries(answers: Mapping[str, Any], gaps: list[str]) -> dict[str, LearnedEntry]:
    entries = {}
    for name, facts in answers.items():
        if not Definition.name_pattern.fullmatch(name):
            gaps.append(f"{name}: tvmreg takes no such name")
            continue
        defaults = facts.pop("defaults")
        options = {}
        for key, type_name in facts["options"].items():
            option = _option(type_name, defaults.get(key))
            if "type" not in option:
                gaps.append(f"the type of {key} of {name}: {type_name} is taken as text")
            try:
                learned_option(key, option)
                options[key] = option
            except ValueError as error:
                gaps.append(f"{name}: {error}")
        entries[name] = facts | {"options": options}
    return entries


def _option(type_name: str, default: Any) -> LearnedOption:
    """Where TVM's name says too little, the default may tell the type."""
    words = [
        _OURS.get(word) for word in re.findall(r"(\w+)(?![\w.])", type_name) if word != "Optional"
    ]
    ours = words[0] if words else None
    if ours == "list":
        item = words[1] if len(words) > 1 else _type_of(default[0] if default else None)
        ours = f"list[{item}]" if item and item != "list" else ours
    elif ours is None or (ours == "int" and type(default) is bool):
        ours = _type_of(default)
    option: LearnedOption = {"type": ours} if ours else {}
    if default is not None and "target" not in (ours or "target"):
        option["default"] = bool(default) if ours == "bool" else default
    return option


def _type_of(value: object) -> str | None:
    return type(value).__name__ if type(value).__name__ in _TYPE_NAMES else None
