"""Record the installed stock release of TVM in tvmreg/tvms/records/.

A record is a profile, less what differs between the builds of a release: its code generators
and its LLVM. It also leaves out the tags that are built in.
"""

from pathlib import Path

import tvmreg
from tvmreg.base.releases import RECORDS
from tvmreg.tvms.learning import learn
from tvmreg.tvms.profile import Profile, as_text


def record(profile: Profile) -> Profile:
    built_in = tvmreg.Registry([]).tags()
    tags = {name: config for name, config in profile["tags"].items() if name not in built_in}
    return {**profile, "version": profile["release"], "codegens": None, "llvm": None, "tags": tags}


if __name__ == "__main__":
    found = record(learn().profile)
    Path(RECORDS, f"{found['release']}.json").write_text(as_text(found))
