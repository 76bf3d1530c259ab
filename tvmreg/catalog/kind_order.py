"""Putting kinds in an order in which each comes after the kind that it is like."""

from collections.abc import Mapping

from tvmreg.base.wording import did_you_mean, sentences
from tvmreg.catalog.defs.kinds import TargetKindDef
from tvmreg.catalog.entries import Entry
from tvmreg.catalog.plugins import BadDeclaration

KindEntry = Entry[TargetKindDef]


def bases_first(kinds: Mapping[str, KindEntry]) -> list[KindEntry]:
    """Raises BadDeclaration for a kind that is like an unknown one, or like itself in the end."""
    return sorted(kinds.values(), key=lambda kind: _depth(kind, kinds))


def _depth(kind: KindEntry, kinds: Mapping[str, KindEntry]) -> int:
    passed = [kind.name]
    while like := kind.definition.like:
        if like in passed:
            circle = " -> ".join([*passed[passed.index(like) :], like])
            raise BadDeclaration(kind.plugin, f"kinds are like each other in a circle: {circle}")
        if like not in kinds:
            message = f"the kind {kind.name} is like {like!r}, which no plugin owns."
            near = did_you_mean(like, kinds.keys() - set(passed))
            raise BadDeclaration(kind.plugin, sentences(message, near))
        passed.append(like)
        kind = kinds[like]
    return len(passed)
