"""Finding a file's names, which it does not know itself. Worker processes import this, so it stays light."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress


def inodes_below(top: str, left_out: Container[str] = ()) -> Iterator[tuple[str, int]]:
    """Each file's relative path and inode, which a listing gives without a look at the file."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with suppress(OSError), os.scandir(f"{top}/{prefix}") as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    yield prefix + entry.name, entry.inode()
                elif entry.is_dir(follow_symlinks=False) and entry.name not in left_out:
                    pending.append(f"{prefix}{entry.name}/")
