"""The backends, CPUs and features of the LLVM inside a TVM."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from .finding import registry_of
from .forked import ask

_ROW = re.compile(r"^  (\S+) +- ", re.MULTILINE)
_REFUSED = re.compile(r"`-mcpu=(\S+)` is not valid")
_NO_FLAGS: list[str] = []


class LlvmSurvey:
    """`known` has what tvmreg's tables hold: each family's `words`, `cpus` and `features`."""

    def __init__(self, tvm: Any, known: Mapping[str, Any], gaps: list[str]) -> None:
        self._tvm = tvm
        self._known = known
        self._gaps = gaps
        self._registry = registry_of(tvm)
        self._names = self._registry.list_global_func_names()

    def _function(self, name: str) -> Any:
        """Forks move these functions to other prefixes."""
        found = next((full for full in self._names if full.endswith(f".{name}")), None)
        return found and self._registry.get_global_func(found)

    def facts(self) -> dict[str, Any] | None:
        """None for a TVM without LLVM, or where nothing can be asked safely."""
        if not self._function("llvm_version_major"):
            return None
        if not hasattr(os, "fork"):
            self._gaps.append("LLVM's CPUs: this system cannot fork")
            return None
        backends = {family: self._backend(family) for family in self._families()}
        version = ask(lambda: str(self._function("llvm_version_major")())).value
        return {"version": version or "unknown", "backends": backends}

    def _families(self) -> set[str]:
        """A backend that tvmreg lacks goes by the first word of its triples."""
        listed = ask(lambda: list(map(str, self._function("llvm_get_targets")()))).value
        if listed is None:  # An old TVM has no list, so each is tried.
            tried = {name: ask(self._pointer_bits, self._word(name), []) for name in self._known}
            return {name for name, answer in tried.items() if not answer.error}
        families = {word: name for name, known in self._known.items() for word in known["words"]}
        return {families.get(word, word) for word in listed}

    def _word(self, family: str) -> str:
        return str(self._known[family]["words"][0]) if family in self._known else family

    def _target(self, word: str, cpu: str, flags: list[str]) -> Any:
        config = {"kind": "llvm", "mtriple": f"{word}--", "mcpu": cpu, "mattr": flags}
        return self._tvm.target.Target(config)

    def _pointer_bits(self, word: str, flags: list[str]) -> int:
        """Making a module is what every release can do, and makes LLVM read the flags."""
        module = self._function("LLVMModuleCreate")(str(self._target(word, "generic", flags)), "m")
        text = getattr(module, "inspect_source", None) or module.get_source
        found = re.search(r'datalayout = "[^"]*?\bp0?:([0-9]+)', text("ll"))
        return int(found[1]) if found else 64

    def _backend(self, family: str) -> dict[str, Any]:
        word = self._word(family)
        answer = ask(self._pointer_bits, word, ["+help"])
        width = {} if family in self._known else {"bits": answer.value or 64}
        cpu_rows, has_help, feature_rows = answer.log.partition("Available features")
        if not has_help:
            return width
        known = self._known.get(family, {"cpus": [], "features": []})
        cpus, features = set(_ROW.findall(cpu_rows)), set(_ROW.findall(feature_rows))
        if is_cpu := self._function("llvm_is_valid_cpu"):  # The help leaves out some aliases.
            hidden = [cpu for cpu in known["cpus"] if cpu not in cpus]
            cpus.update(ask(lambda: [c for c in hidden if is_cpu(c, f"{word}--")]).value or ())
        cpus -= self._refused_aliases(word, cpus)
        new_cpus = {cpu: (cpu, _NO_FLAGS) for cpu in cpus.difference(known["cpus"])}
        nothing = [f"-{name}" for name in sorted(features)]
        new_features = {
            name: ("generic", [*nothing, f"+{name}"])
            for name in features.difference(known["features"])
        }
        implied = self._features_of(word, {"": ("generic", nothing), **new_features})
        floor = implied.pop("", [])
        return {
            **width,
            "cpus": sorted(cpus),
            "features": sorted(features),
            "cpu_features": self._features_of(word, new_cpus),
            "implies": {name: sorted({*on} - {name, *floor}) for name, on in implied.items()},
        }

    def _refused_aliases(self, word: str, cpus: set[str]) -> set[str]:
        """LLVM has other names for some CPUs. Older TVMs build for a generic one in their place."""
        own_names = self._function("llvm_get_cpu_archlist")

        def try_each() -> None:
            for alias in cpus.difference(map(str, own_names(self._target(word, "generic", [])))):
                own_names(self._target(word, alias, []))

        return set(_REFUSED.findall(ask(try_each).log)) - {"generic"} if own_names else set()

    def _features_of(
        self, word: str, queries: Mapping[str, tuple[str, list[str]]]
    ) -> dict[str, list[str]]:
        """The features that each CPU with its flags has. One that LLVM dies on is left out."""
        features = self._function("llvm_get_cpu_features")

        def answers(names: list[str]) -> dict[str, list[str]]:
            return {n: sorted(map(str, features(self._target(word, *queries[n])))) for n in names}

        if not features or not any(queries):
            return {}
        found: dict[str, list[str]] | None = ask(answers, list(queries)).value
        if found is None:
            found = {}
            for name in queries:
                found.update(ask(answers, [name]).value or {})
        return found
