"""Traces of schedule instructions, as MetaSchedule's tuning records hold them."""

from tvmreg.tuning.trace import Trace

__all__ = ["Trace"]
