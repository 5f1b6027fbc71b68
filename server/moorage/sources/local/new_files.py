"""Creating many files in folders that nobody sees yet. A helper process takes a share, since threads would not gain."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import TYPE_CHECKING

from moorage.paths import join, name_of, parent_of
from moorage.sources.base import disk_write_id
from moorage.sources.local import other_writers
from moorage.sources.local.nofollow import CAN_SYNC_ALL, NO_FOLLOW, Folder, set_mode_of_open_file, sync
from moorage.sources.optional import CreatedFiles, NewFile

if TYPE_CHECKING:
    from concurrent.futures import Future

WORTH_A_HELPER = 3000
"""So many files take several times as long as its start."""
_TO_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | NO_FOLLOW
_BATCH_FILES, _BATCH_BYTES = 200, 512 * 1024
_HELPERS_BATCHES = 3
_HelpersAnswer = list[tuple[str, str]] | OSError


def create_files(top: str, files: Iterable[NewFile]) -> CreatedFiles:
    """`top` is the real path at which their paths begin."""
    for parent, neighbours in groupby(files, lambda file: parent_of(file.path)):
        with Folder(join(top, parent)) as folder:
            for file in neighbours:
                yield file.path, _create(folder, file)


def create_files_with_helper(top: str, files: Iterable[NewFile]) -> CreatedFiles:
    from moorage.state.workers import Workers

    handed_over: deque[Future[_HelpersAnswer]] = deque()

    def collect() -> list[tuple[str, str]]:
        if isinstance(answer := handed_over.popleft().result(), OSError):
            raise answer
        return answer

    with closing(Workers(count=1)) as helper:
        try:
            for batch in _batches(files):
                while handed_over and handed_over[0].done():
                    yield from collect()
                if len(handed_over) < _HELPERS_BATCHES and batch[0].size <= _BATCH_BYTES:
                    in_memory = [(path, mode, b"".join(blocks)) for path, mode, _, blocks in batch]
                    handed_over.append(helper.submit(_create_in_helper, (top, in_memory)))
                else:
                    yield from create_files(top, batch)
            while handed_over:
                yield from collect()
        finally:
            for future in handed_over:
                future.exception()  # Waits, so that no file appears while the folder is being removed.


def _batches(files: Iterable[NewFile]) -> Iterator[list[NewFile]]:
    """A file that is too large for a batch comes alone."""
    batch: list[NewFile] = []
    size = 0
    for file in files:
        if batch and (len(batch) == _BATCH_FILES or size + file.size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch


def _create_in_helper(task: tuple[str, list[tuple[str, int | None, bytes]]]) -> _HelpersAnswer:
    top, files = task
    try:
        return list(create_files(top, (NewFile(path, mode, len(data), [data]) for path, mode, data in files)))
    except OSError as error:
        return error


def _create(folder: Folder, file: NewFile) -> str:
    name, mode = folder.at(name_of(file.path)), file.mode
    descriptor = os.open(name, _TO_CREATE, 0o666 if mode is None else mode | 0o600, dir_fd=folder.fd)
    try:
        for block in file.blocks:
            while block:
                block = block[os.write(descriptor, block) :]
        if not CAN_SYNC_ALL:
            sync(descriptor)
        status = os.fstat(descriptor)
        if mode is not None and mode != status.st_mode & 0o7777:
            set_mode_of_open_file(descriptor, name, mode)
    finally:
        os.close(descriptor)
    other_writers.note_own_write(status)
    return disk_write_id(status.st_ino, status.st_size, status.st_mtime_ns)
