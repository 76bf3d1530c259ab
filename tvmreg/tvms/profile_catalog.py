"""A registry's catalog as one TVM has it: with what that TVM adds, and less what it lacks."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from tvmreg.base.findings import refusal
from tvmreg.base.releases import NEVER, Span
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.components import ExecutorDef, RuntimeDef
from tvmreg.catalog.defs.definition import Definition
from tvmreg.catalog.defs.kinds import DeviceType, TagDef, TargetKindDef
from tvmreg.catalog.entries import Declared, Entry, Learned
from tvmreg.catalog.plugins import BUILTIN, Plugin
from tvmreg.llvm.triples import Architecture
from tvmreg.llvm.view import STOCK, Llvm
from tvmreg.tvms.lacks import missing_codegen_rule
from tvmreg.tvms.options import fit_options
from tvmreg.tvms.profile import RELEARN, LearnedEntry, Profile


class ProfileCatalog(Catalog):
    """The profile declares, under the name `owner`, what no plugin does. Raises ConfigError."""

    def __init__(
        self, base: Catalog, profile: Profile, release: int, tvm_name: str, owner: str
    ) -> None:
        self.base = base
        self.profile = profile
        self.release = release
        self.tvm_name = tvm_name
        self._owner = owner
        self._waiting, self._late = base.late_roles()
        try:
            added = Plugin(owner, profile["version"], definitions=tuple(self._undeclared()))
            self.plugins = [*base.plugins, added]
            self._merge_all()
            self._fit_entries()
        except ValueError as error:
            raise refusal("bad-profile", str(error), RELEARN) from None
        self.llvm = _with_learned(self.llvm, profile)
        if profile["codegens"] is not None:
            self.checks.insert(0, Declared(BUILTIN, missing_codegen_rule(profile, tvm_name)))

    def _undeclared(self) -> Iterator[Definition]:
        """They get their options later, once plugins have extended them."""
        doc = f"From {self.tvm_name}."
        for name, facts in self.profile["kinds"].items():
            if name not in self.base.kinds and not self.base.rivals("kind", name):
                kind = TargetKindDef(name, doc=doc, stock=True)
                yield kind.set_default_device_type(facts.get("device_type", DeviceType.EXT_DEV))
        for name in self.profile["runtimes"]:
            if name not in self.base.runtimes:
                yield RuntimeDef(name, doc=doc)
        for name in self.profile["executors"]:
            if name not in self.base.executors:
                yield ExecutorDef(name, doc=doc)

    def _fit_entries(self) -> None:
        own_llvm = _with_learned(STOCK, self.profile)
        for name, kind in self.kinds.items():
            kind.llvm = own_llvm
            if name in self.profile["kinds"]:
                self._fit_kind(kind, self.profile["kinds"][name])
            elif kind.definition.stock:
                kind.releases = NEVER
        # Only Relay lists these, and it leaves out the virtual machine. So none is taken away.
        listed = {"runtime": self.profile["runtimes"], "executor": self.profile["executors"]}
        for role, learned in listed.items():
            for name, entry in self.entries(role).items():
                if name in learned:
                    entry.releases = Span()
                    is_stock = entry.plugin == BUILTIN
                    fit_options(entry, learned[name]["options"], self.release, is_stock)

    def _fit_kind(self, kind: Entry[TargetKindDef], facts: LearnedEntry) -> None:
        if not kind.releases.has(self.release):
            kind.releases = Span()
        fit_options(kind, facts["options"], self.release, kind.definition.stock)
        options = frozenset([*facts["options"], *TargetKindDef.common_options])
        keys = tuple(facts["keys"]) if "keys" in facts else None
        kind.learned = Learned(options, facts.get("device_type"), keys)
        if facts.get("external_codegen"):
            kind.attrs.setdefault("is_external_codegen", True)

    def table(self, role: str) -> Mapping[str, Declared[Definition]]:
        return self._all_tags if role == TagDef.role else super().table(role)

    @cached_property
    def _all_tags(self) -> dict[str, Declared[Definition]]:
        """This TVM's tags replace the built-in ones of their names, but no plugin's."""
        tags = dict(super().table(TagDef.role))
        for name, config in self.profile["tags"].items():
            holder = tags.get(name) or self.kinds.get(name)
            is_free = holder is None or (holder.plugin == BUILTIN and name in tags)
            if is_free and TagDef.name_pattern.fullmatch(name):
                tags[name] = Declared(BUILTIN if holder else self._owner, TagDef(name, config))
        return tags


def _with_learned(llvm: Llvm, profile: Profile) -> Llvm:
    learned = profile["llvm"]
    if learned is None:
        return llvm
    architectures = {
        word: Architecture(word, backend["bits"], word)
        for word, backend in learned["backends"].items()
        if "bits" in backend and not STOCK.triple(word).architecture
    }
    architectures |= llvm.additions.architectures
    return Llvm(llvm.additions._replace(architectures=architectures, learned=learned))
