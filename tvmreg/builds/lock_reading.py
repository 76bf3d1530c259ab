"""Reading lock files. Nothing is resolved anew, so neither plugins nor new rules play a part."""

from dataclasses import replace
from typing import Any

from tvmreg.base.data import FrozenMap, Json, freeze, plain
from tvmreg.base.findings import ConfigError, Report, refusal
from tvmreg.base.releases import choose
from tvmreg.base.wording import describe_error, show
from tvmreg.builds.lock_llvm import llvm_from, names_in
from tvmreg.builds.lock_writing import VERSION, VERSION_KEY, Lock, LockedBuild, inner_path
from tvmreg.builds.module_checks import Signatures
from tvmreg.catalog.catalog import Catalog
from tvmreg.files.documents import Document
from tvmreg.model.build_config import BuildConfig, BuildSource, placed_in
from tvmreg.model.kind import Absent, TargetKind
from tvmreg.model.pools import POOLS, MemoryPool
from tvmreg.model.target import FEATURE, Deferred, Target
from tvmreg.model.value import Executor, Origin, Runtime
from tvmreg.resolving.context import Context

_RELOCK = "Run `tvmreg lock` to write it anew."


def is_lock(document: Document) -> bool:
    has_version = isinstance(document.data, dict) and VERSION_KEY in document.data
    return has_version or document.name.lower().endswith(".lock")


def read_lock(catalog: Catalog, document: Document) -> dict[str, BuildConfig]:
    report, builds = Report(), {}
    with report.part():
        for name, entry in as_lock(document)["builds"].items():
            with report.part(("builds", name)):
                builds[name] = placed_in(read_build(catalog, entry, name), document.name, name)
    if report.findings:
        raise ConfigError(document.locate(report.findings))
    return builds


def as_lock(document: Document) -> Lock:
    """Only its top is checked. Reading a build shows whether that is what its type says."""
    data: Any = document.data
    version = data.get(VERSION_KEY) if isinstance(data, dict) else None
    if type(version) is int and version > VERSION:
        message = f"this lock has the format {show(version)}, and this tvmreg reads {VERSION}"
        raise refusal("bad-lock", message, "Upgrade tvmreg.", (VERSION_KEY,))
    if version != VERSION or not isinstance(data.get("builds"), dict):
        raise refusal("bad-lock", "this is no lock file of tvmreg", _RELOCK)
    return {"lock_version": version, "builds": data["builds"]}


def read_build(catalog: Catalog, entry: LockedBuild, name: str) -> BuildConfig:
    try:
        plain(entry)  # It refuses what no config can hold.
        build = _LockReader(catalog, entry).build(name)
        changed = build.fingerprint != entry["fingerprint"] or build.tvm != entry["tvm"]
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise refusal("bad-lock", f"it is damaged ({describe_error(error)})", _RELOCK) from None
    if changed:
        message = "it does not match its fingerprint, so it was edited or badly merged"
        raise refusal("bad-lock", message, _RELOCK, ("fingerprint",))
    return build


class _LockReader:
    def __init__(self, catalog: Catalog, entry: LockedBuild) -> None:
        self.catalog = catalog
        self.entry = entry
        self.release = choose(entry["tvm"])
        self.llvm = llvm_from(entry["llvm"]) if "llvm" in entry else catalog.llvm
        # Comparing locks relies on their being here.
        self.plugins, self.lowered = dict(entry["plugins"]), list(entry["lowered"])

    def build(self, build_name: str) -> BuildConfig:
        parts = dict(self._value(self.entry["config"], ""))
        for name in POOLS:
            parts[name] = tuple(MemoryPool(**pool) for pool in parts[name])
        for name, sort in (("runtime", Runtime), ("executor", Executor)):
            options = dict(parts[name])
            parts[name] = sort(options.pop("name"), FrozenMap(options))
        checker = Signatures.of(Context.of(self.catalog))
        source = BuildSource(build_name, catalog=self.catalog, locked_plugins=self.plugins)
        build = BuildConfig(
            targets=parts.pop("target"), signature_checker=checker, source=source, **parts
        )
        if not all(isinstance(target, Target) for target in (build.target, build.host)):
            raise TypeError("a target is not listed")
        return build

    def _value(self, value: Json, path: str) -> Any:
        """It is not checked piece by piece: the caller catches what a damaged lock raises."""
        if isinstance(value, list):
            return tuple(self._value(item, inner_path(path, i)) for i, item in enumerate(value))
        if not isinstance(value, dict):
            return value
        table = {key: self._value(item, inner_path(path, key)) for key, item in value.items()}
        return self._target(table, path) if path in self.entry["targets"] else FrozenMap(table)

    def _target(self, attrs: dict[str, Any], path: str) -> Target:
        facts = self.entry["targets"][path]
        origins = dict.fromkeys(attrs, Origin("lock"))
        kind = self._kind(attrs.pop("kind"))
        if kind.stock_options is not None:
            kind = replace(
                kind, stock_options=frozenset(attrs) - set(facts.get("plugin_options", ()))
            )
        tag, keys, host = attrs.pop("tag"), attrs.pop("keys"), attrs.pop("host", None)
        attrs |= {FEATURE + name: freeze(v) for name, v in facts.get("features", {}).items()}
        replacement = self._value(facts.get("(lowering)"), inner_path(path, "(lowering)"))
        if not isinstance(replacement, Target | None):
            raise TypeError("a lowering is not listed")
        lowering = Deferred(replacement) if replacement else None
        options, llvm = FrozenMap(attrs), self.llvm
        return Target(kind, tag, keys, host, options, (), self.release, origins, lowering, llvm)

    def _kind(self, name: str) -> TargetKind:
        facts = self.entry["kinds"][name]
        installed = self.catalog.kinds.get(name)
        code = installed.attrs if installed and installed.plugin == facts["plugin"] else {}
        attrs: dict[str, object] = dict(facts["attrs"])
        for attr in facts["code_attrs"]:
            attrs[attr] = code.get(attr) or Absent(f"{attr} of {name}", facts["plugin"])
        keys, stock = tuple(facts["default_keys"]), frozenset[str]() if facts["stock"] else None
        kind = TargetKind(
            name, facts["device_type"], keys, facts["plugin"], FrozenMap(attrs), stock
        )
        return replace(kind, ancestors=names_in(facts.get("like", [])))
