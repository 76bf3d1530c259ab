"""A TVM's kinds, tags, runtimes and executors, less what it guesses from the machine."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .finding import registry_of
from .forked import ask

# Every kind has these.
_COMMON = {"kind", "tag", "keys", "device", "model", "libs", "host", "from_device"}
_EXTERNAL = ("is_external_codegen", "RelayToTIR")
_GPU_NAME = re.compile(r"sm_[0-9]+[a-z]?|gfx[0-9a-f]+")


def plain(value: Any) -> Any:
    """JSON for one of TVM's values."""
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "export"):
        return plain(value.export())
    if hasattr(value, "items"):
        return {str(key): plain(item) for key, item in value.items()}
    if hasattr(value, "value"):
        return bool(value.value) if str(getattr(value, "dtype", "")) == "bool" else value.value
    return [plain(item) for item in value]


def _has_attribute(target: Any, name: str) -> bool:
    try:
        return bool(target.get_kind_attr(name))
    except Exception:  # TVM raises where no kind has the attribute.
        return False


class Targets:
    """`gaps` gathers what could not be learned, and why."""

    def __init__(self, tvm: Any, gaps: list[str]) -> None:
        self._tvm = tvm
        self._gaps = gaps
        self._function = registry_of(tvm).get_global_func
        self._make = tvm.target.Target
        self._bare_llvm = ask(self._export, {"kind": "llvm"}).value or {}

    def _export(self, config: object) -> Any:
        return plain(self._make(config).export())

    def takes_feature_keys(self, kind: str) -> bool:
        return not ask(self._export, {"kind": kind, "feature.asked": True}).error

    def kinds(self, tags: Mapping[str, Any]) -> dict[str, Any]:
        return {str(name): self._kind(str(name), tags) for name in self._make.list_kinds()}

    def _kind(self, name: str, tags: Mapping[str, Any]) -> dict[str, Any]:
        listed = ask(lambda: plain(self._tvm.target.TargetKind.options_from_name(name)))
        if listed.error:
            self._gaps.append(f"the options of the kind {name}: {listed.error}")
        types = {key: type_ for key, type_ in (listed.value or {}).items() if key not in _COMMON}
        facts = ask(self._facts, {"kind": name})
        if facts.error:  # It may need an option, which a tag then has.
            self._gaps.append(f"the defaults of the kind {name}: {facts.error}")
            config = next((tag for tag in tags.values() if tag["kind"] == name), None)
            found = (config and ask(self._facts, config).value) or {}
            return {**found, "options": types, "defaults": {}}
        bare = facts.value["defaults"]
        defaults = {k: v for k, v in bare.items() if k in types and not self._is_guess(k, v)}
        return {**facts.value, "options": types, "defaults": defaults}

    def _facts(self, config: object) -> dict[str, Any]:
        target = self._make(config)
        kind = target.kind
        is_old = not hasattr(kind, "default_device_type")
        return {
            "device_type": int(kind.device_type if is_old else kind.default_device_type),
            "keys": plain(kind.default_keys),
            "external_codegen": any(_has_attribute(target, name) for name in _EXTERNAL),
            "defaults": plain(target.export()),
        }

    def _is_guess(self, option: str, value: object) -> bool:
        """Whether TVM may have read this default from the machine."""
        if option == "mtriple":
            return value == self._bare_llvm.get("mtriple")
        return option == "mattr" or bool(_GPU_NAME.fullmatch(str(value)))

    def tags(self) -> dict[str, Any]:
        answer = ask(self._tags)
        if answer.error:
            self._gaps.append(f"the tags: {answer.error}")
        return answer.value or {}

    def _tags(self) -> dict[str, Any]:
        listed = self._tvm.target.list_tags() or {}
        return {str(name): self._as_written(plain(target)) for name, target in listed.items()}

    def _as_written(self, export: dict[str, Any]) -> dict[str, Any]:
        """TVM hands out a tag with its derived values, which an override must not inherit."""
        config = {k: v for k, v in export.items() if k != "tag" and not k.startswith("feature.")}
        if "host" in config:
            config["host"] = self._as_written(config["host"])
        if "mtriple" in config and self._is_guess("mtriple", config["mtriple"]):
            del config["mtriple"]
        keys = config.pop("keys", [])
        return config if self._export(config)["keys"] == keys else {**config, "keys": keys}

    def components(self, sort: str) -> dict[str, Any]:
        """Relay's runtimes or executors. `sort` is `Runtime` or `Executor`."""
        if self._function(f"relay.backend.List{sort}s", True) is None:
            return {}
        answer = ask(self._components, sort)
        if answer.error:
            self._gaps.append(f"the {sort.lower()}s: {answer.error}")
        return answer.value or {}

    def _components(self, sort: str) -> dict[str, Any]:
        names = self._function(f"relay.backend.List{sort}s")()
        options = self._function(f"relay.backend.List{sort}Options")
        create = self._function(f"relay.backend.Create{sort}")
        return {
            str(name): {
                "options": plain(options(name)),
                "defaults": plain(create(name, {}).attrs),
            }
            for name in names
        }
