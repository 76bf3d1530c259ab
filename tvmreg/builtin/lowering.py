"""Which target TVM really builds, where a plugin's kind stands in for one of TVM's."""

from tvmreg import ConfigError, Target


def as_built(target: Target, *kinds: str) -> Target | None:
    """The target if it is like one of these kinds, else its lowering if that is. Else None."""
    if any(map(target.kind.is_like, kinds)):
        return target
    if target.kind.is_stock:
        return None
    try:
        lowered = target.lower()
    except ConfigError as error:
        code = error.findings[0].code
        # An old release cannot carry the options that a kind adds to the one that it is like.
        if code == "no-lowering" or (code == "not-in-release" and target.kind.ancestors):
            return None
        raise
    return lowered if any(map(lowered.kind.is_like, kinds)) else None
