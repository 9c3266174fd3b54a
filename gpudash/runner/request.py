"""All that a person asks of one run, kept so that it can be asked again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpudash.ops.case import Case
from gpudash.protocol.inventory import Inventory, Offer
from gpudash.runner import control, user_files
from gpudash.sessions.records import Options
from gpudash.sessions.session import Session


@dataclass(frozen=True)
class Request:
    cases: Sequence[Case]
    inventory: Inventory
    offer: Offer
    options: Options
    names: Sequence[str] = ()
    """With these or `files`, the run is narrowed to them and the libraries."""
    files: Sequence[Path] = ()

    def start(self, after: Session | None = None, first: Sequence[int] = ()) -> control.Run:
        """It runs the files as they are now, so it may take as long as their imports."""
        files = [user_files.examine(path) for path in self.files]
        names = [*self.names, *(each.name for file in files for each in file.impls_on(self.offer))]
        return control.start(
            self.cases, self.inventory, self.offer, self.options, names, None, files, after, first
        )
