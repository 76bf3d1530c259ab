"""For plugins' messages: quoting what users wrote, and finding the name that they meant."""

from tvmreg.base.wording import did_you_mean, nearest, only_match, series, show, typo_of

__all__ = ["did_you_mean", "nearest", "only_match", "series", "show", "typo_of"]
