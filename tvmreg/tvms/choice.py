"""From a user's choice of TVM to one value that knows what that TVM has."""

from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from tvmreg.base.data import packaged
from tvmreg.base.findings import Report
from tvmreg.base.releases import LAST_DECLARED, NEWEST, choose, names_a_profile
from tvmreg.catalog.catalog import Catalog

if TYPE_CHECKING:
    from tvmreg.tvms.profile import Profile


class Tvm(NamedTuple):
    """`catalog` has its kinds, options, tags, LLVM, runtimes and executors.

    `profile` is None for a release that the built-ins declare.
    """

    catalog: Catalog
    release: int
    profile: "Profile | None" = None

    @classmethod
    def of(cls, catalog: Catalog, choice: object = None, folder: str = "") -> "Tvm":
        """Raises ConfigError. A profile's path starts at `folder`.

        With no choice, a catalog that is fitted to a profile stands for that TVM.
        """
        if catalog.tvm_name:
            from tvmreg.tvms.profile_catalog import ProfileCatalog

            assert isinstance(catalog, ProfileCatalog)
            if choice is None:
                return cls(catalog, catalog.release, catalog.profile)
            catalog = catalog.base
        if choice is not None and names_a_profile(choice):
            from tvmreg.tvms.loading import fitted_to

            return cls.of(fitted_to(catalog, choice, folder))
        release = choose(choice)
        if min(release, NEWEST) <= LAST_DECLARED:
            return cls(catalog, release)
        from tvmreg.tvms.loading import fitted_to_record

        return cls.of(fitted_to_record(catalog, record_of(min(release, NEWEST)), release))

    @property
    def name(self) -> str:
        return self.catalog.tvm_name or f"TVM 0.{self.release}"

    @property
    def is_learned(self) -> bool:
        """Whether it is one build of TVM, of which all is known. A release has many builds."""
        return self.profile is not None and self.profile["codegens"] is not None

    @property
    def is_unknown(self) -> bool:
        return self.release > NEWEST and not self.is_learned

    def warn_if_unknown(self, report: Report) -> None:
        if self.is_unknown:
            message = f"tvmreg does not know TVM 0.{self.release}, and takes it for 0.{NEWEST}"
            hint = "`tvmreg learn` writes a profile of that TVM, to give here instead."
            report.add("warning", "newer-release", ("tvm",), message, hint)

    @property
    def facts(self) -> "Profile":
        """For its passes and pipelines: its profile, or else the nearest release's record."""
        return self.profile or record_of(LAST_DECLARED)

    def default(self, role: str) -> str:
        """The kind, runtime or executor where none is given: the first that this TVM can use."""
        entries = self.catalog.entries(role).values()
        names = [entry.name for entry in entries if entry.releases.has(self.release)]
        codegens = self.profile["codegens"] if self.profile and role == "kind" else None
        usable = [name for name in names if codegens is None or name in codegens]
        return (usable or names or [entry.name for entry in entries])[0]


@cache
def record_of(release: int) -> "Profile":
    """What all builds of a stock release have, from scripts/record_tvm.py."""
    record: Profile = packaged(__file__, "records", f"0.{release}.json")  # type: ignore[assignment]
    return record
