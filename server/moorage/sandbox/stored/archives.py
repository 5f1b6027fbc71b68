"""The closed files in the zip and tar files of the roots."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from moorage.errors import MoorageError
from moorage.sandbox.files import DISK
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.stored.texts import MOST_BYTES, ClosedFile
from moorage.sandbox.stored.verdicts import Verdicts
from moorage.sources.archive import ArchiveSource


@dataclass
class HarmlessArchives:
    versions: dict[str, str] = field(default_factory=dict)
    """By real path. These need not be opened again."""


def closed_files_in(archive: str, plan: SandboxPlan, verdicts: Verdicts) -> Iterator[ClosedFile]:
    """A pattern of the policy may name a member with the archive's path, or as it would lie in the root."""
    folders = (f"{archive}!", plan.root_folder_of(archive))
    source = ArchiveSource(archive[1:], limits=plan.limits, holder=DISK)
    with suppress(OSError, MoorageError), closing(source):
        pending = [""]
        while pending:
            above = pending.pop()
            for entry in source.list(above):
                member = f"{above}/{entry.name}".lstrip("/")
                paths = [f"{folder}/{member}" for folder in folders]
                if entry.kind == "directory":
                    pending.append(member)
                elif entry.kind == "file" and any(map(verdicts.may_be_closed, paths)):
                    with suppress(OSError, MoorageError), source.open_read(member) as file:
                        data = file.read(MOST_BYTES)
                        yield from [closed for path in paths if (closed := verdicts.closed(path, data))][:1]
