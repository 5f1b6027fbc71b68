"""Copying and moving files and folders, within one source or between two."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple

from moorage.call import Call
from moorage.changes.changes import Changes
from moorage.changes.edits import require_changeable
from moorage.changes.perform import Operands
from moorage.changes.removal import plan_removal, size_of, state_of
from moorage.changes.steps import Create, FileState, Overwrite, Remove, Rename, SetAside, Twin, ref_of
from moorage.changes.transaction import Digested, Transaction
from moorage.errors import Conflict, Denied, InvalidInput, Unsupported
from moorage.mounts.resource import ResolvedResource
from moorage.mounts.subtree import SubtreeItem, require_linkable
from moorage.paths import parent_of, within
from moorage.settings import MB
from moorage.sources.base import Capability, Entry
from moorage.sources.optional import Disk, Linkable, NewFile, NewFolder, Transactional, WriteOptions
from moorage.sources.streams import blocks_of, digest_of

_DIGESTED_BYTES = 16 * MB  # Of a larger file that is only renamed, undo compares the size alone.


class Outcome(NamedTuple):
    items: list[SubtreeItem]
    skipped: Counter[str]
    """How many entries were left out, by the reason."""


class _Pair(NamedTuple):
    item: SubtreeItem
    existing: Entry | None
    """What is in its way at the destination."""


def copy(
    changes: Changes,
    call: Call,
    source: ResolvedResource,
    target: ResolvedResource,
    *,
    overwrite: bool,
    permanent: bool,
) -> Outcome:
    skipped: Counter[str] = Counter()
    with _between(changes, call, source, target, overwrite) as existing:
        items = source.items(call.checkpoint, visible_only=True)
        pairs = list(_pairs(source, target, items, existing, skipped))

        def plan(transaction: Transaction) -> None:
            transaction.add_new_parents(target)
            # An unsynced copy that a power cut spoils still has its original.
            if len(pairs) > 1 and not existing and isinstance(target.source, Disk):
                transaction.add_folder(target, partial(_fill, call, source, target, [pair.item for pair in pairs]))
                return
            for pair in pairs:
                _plan_copy(transaction, source, target, pair, moving=False, durable=len(pairs) == 1)

        summary = _summary(source, target)
        header = changes.header(call, [target], summary, destroyed_bytes=_replaced(pairs), permanent=permanent)
        changes.transact(call, header, [source.outermost_file().source, target.source], plan)
    return Outcome([pair.item for pair in pairs], skipped)


def move(
    changes: Changes,
    call: Call,
    source: ResolvedResource,
    target: ResolvedResource,
    *,
    overwrite: bool,
    permanent: bool,
) -> Outcome:
    source.require_writeable(exists=False)
    with _between(changes, call, source, target, overwrite) as existing:
        items = source.require_movable(target, call.checkpoint)
        top = items[0].entry
        merges = existing is not None and existing.kind == "directory"
        if existing:
            _require_replaceable(target, top, existing)
        pairs = list(_pairs(source, target, items, existing)) if merges else []
        destroyed_bytes = _replaced(pairs) if merges else size_of([SubtreeItem("", existing)] if existing else [])

        def plan(transaction: Transaction) -> None:
            transaction.add_new_parents(target)
            if existing and not merges:
                plan_removal(transaction, target, [SubtreeItem("", target.require())])
            if merges or not _plan_rename(transaction, source, target, top):
                _plan_move_by_copying(transaction, source, target, pairs or list(_pairs(source, target, items, None)))

        summary = _summary(source, target)
        header = changes.header(call, [source, target], summary, destroyed_bytes=destroyed_bytes, permanent=permanent)
        changes.transact(call, header, [source.source, target.source], plan)
    return Outcome(items, Counter())


def _summary(source: ResolvedResource, target: ResolvedResource) -> str:
    return f"{source.logical_path} -> {target.logical_path}"


@contextmanager
def _between(
    changes: Changes, call: Call, source: ResolvedResource, target: ResolvedResource, overwrite: bool
) -> Iterator[Entry | None]:
    """Lock both ends, and give what is in the way."""
    target.require_writeable(exists=False)
    with changes.locked(call, [source, target]) as entries:
        entry, existing = entries[source.identity] or source.require(), entries[target.identity]
        old, new = source.logical_path, target.logical_path
        if source.identity == target.identity:
            raise InvalidInput(f"{old} and {new} are the same {entry.kind}. Give another destination.")
        if entry.kind == "link" and existing and _leads_to(source, target):
            raise InvalidInput(f"{old} is a link to {new}, which would be lost. To be rid of the link, delete it.")
        if within(source.identity.rstrip("/"), target.identity) is not None and entry.kind == "directory":
            raise InvalidInput(f"{new} lies inside {old}, and a folder can't go into itself. Give another destination.")
        if existing and target.is_other_spelling_of(source):
            existing = None
        if existing and existing.kind == "directory" and (entry.kind != "directory" or not overwrite):
            inside = target.below(source.name or "NAME").logical_path
            merge = ", or pass overwrite=true to merge the two" if entry.kind == "directory" else ""
            raise Conflict(f"{new} is an existing folder. Give the whole new path, such as {inside}{merge}.")
        if existing and not overwrite:
            raise Conflict(f"{new} already exists. Choose another name, or pass overwrite=true.")
        if existing and within(target.identity.rstrip("/"), source.identity) is not None:
            raise InvalidInput(f"{old} lies inside {new}, so they can't be merged. Move it elsewhere first.")
        yield existing


def _leads_to(link: ResolvedResource, target: ResolvedResource) -> bool:
    try:
        return link.child("").identity == target.identity
    except Denied:
        return False


def _pairs(
    source: ResolvedResource,
    target: ResolvedResource,
    items: list[SubtreeItem],
    top: Entry | None,
    skipped: Counter[str] | None = None,
) -> Iterator[_Pair]:
    """Where each item goes. What can't be copied is counted in `skipped`; without that, or if named, it is refused."""
    folders, paths = {"": top}, [item.path for item in items]
    possibly_refused = source.possibly_refused(paths) | target.possibly_refused(paths)
    for item in items:
        path, entry = item
        parent = parent_of(path)
        if path and parent not in folders:
            continue
        needs_a_look = path in possibly_refused or entry.kind not in ("file", "directory")
        needs_a_look |= entry.hard_linked and source.below(path).is_hard_link_to_secret
        if needs_a_look and (reason := _why_not_copied(old := source.below(path), target, item)):
            if skipped is not None and path:
                skipped[reason] += 1
                continue
            if old.is_secret and skipped is not None:
                old.require_readable()
            refusal = Denied if old.is_secret else Unsupported
            raise refusal(f"Nothing was changed: {old.logical_path} {reason}. Leave it out, or ask the user.")
        existing = (folders[parent] and target.below(path).stat()) if path else top
        if existing:
            _require_replaceable(target.below(path), entry, existing)
        if entry.kind == "directory":
            folders[path] = existing
        yield _Pair(item, existing)


def _why_not_copied(old: ResolvedResource, target: ResolvedResource, item: SubtreeItem) -> str | None:
    kind = item.entry.kind
    if old.holds_secrets if kind == "directory" else old.is_secret:
        return "may hold secrets, which are never copied"
    if kind == "other":
        return "can't be copied, being a pipe, socket or device"
    if kind == "link" and not isinstance(target.source, Linkable):
        return "can't be copied, since the destination holds no links"
    try:
        target.below(item.path).require_writeable(exists=False, is_directory=kind == "directory")
        if kind == "link":
            require_linkable(target.below(item.path))
    except Denied:
        return "may not be written at the destination, by its policy (as .git may not)"
    return None


def _require_replaceable(new: ResolvedResource, entry: Entry, existing: Entry) -> None:
    if (entry.kind == "directory") != (existing.kind == "directory"):
        raise Conflict(
            f"Nothing was changed: {new.logical_path} is a {existing.kind}, which a {entry.kind} can't replace. "
            "Delete it first."
        )
    new.require_writeable(exists=True, is_directory=existing.kind == "directory")
    if existing.kind == "file":
        require_changeable(new, existing)


def _replaced(pairs: list[_Pair]) -> int:
    return size_of(SubtreeItem("", pair.existing) for pair in pairs if pair.existing)


def _plan_rename(transaction: Transaction, source: ResolvedResource, target: ResolvedResource, entry: Entry) -> bool:
    """False if one rename can't do it."""
    # Most remote stores rename object by object, which a crash could leave half done.
    is_one_step = not source.source.remote or isinstance(source.source, Transactional)
    if not is_one_step or Capability.MOVABLE not in source.source.capabilities:
        return False
    step = Rename(ref_of(target), ref_of(source), state_of(source, entry))
    if not transaction.can_rename(step):
        return False
    if entry.kind == "file" and entry.size <= _DIGESTED_BYTES and not source.is_secret:
        step = step._replace(moved=FileState.of(entry, digest_of(blocks_of(source.open_read()))))
    transaction.add(step, Operands(target, other=source))
    return True


def _plan_move_by_copying(
    transaction: Transaction, source: ResolvedResource, target: ResolvedResource, pairs: list[_Pair]
) -> None:
    for pair in pairs:
        _plan_copy(transaction, source, target, pair, moving=True, durable=True)
    for (path, entry), _ in reversed(pairs):
        old, new = source.below(path), target.below(path)
        before = state_of(old, entry)
        set_aside = SetAside(ref_of(old), before)
        # Only the file itself can be joined to its other names again; a copy can't.
        fits = entry.size <= transaction.call.limits.journal_bytes
        if entry.hard_linked and fits and transaction.can_rename(set_aside):
            transaction.add(set_aside, Operands(old, entry))
        else:
            twin = Twin(ref_of(new)) if entry.kind == "file" else None
            transaction.add(Remove(ref_of(old), before._replace(twin=twin)), Operands(old, entry))


def _plan_copy(
    transaction: Transaction,
    source: ResolvedResource,
    target: ResolvedResource,
    pair: _Pair,
    *,
    moving: bool,
    durable: bool,
) -> None:
    (path, entry), existing = pair
    old, new = source.below(path), target.below(path)
    if existing and existing.kind == "directory":
        return
    if existing and (moving or not entry.kind == existing.kind == "file"):
        plan_removal(transaction, new, [SubtreeItem("", existing)])
        existing = None
    made = state_of(old, entry)._replace(mode=_mode_of_copy(entry, moving), time_ns=None, write_id="")
    made = made._replace(file_id=0, hard_linked=False, twin=_archive_of(old) or Twin(ref_of(old), entry.write_id))
    is_between_disks = isinstance(old.source, Disk) and isinstance(new.source, Disk)
    if moving and (is_between_disks or old.source.location == new.source.location):
        made = made._replace(metadata=transaction.metadata_of(ref_of(old)))
    options = WriteOptions(durable=durable or existing is not None)
    operands = Operands(new, existing, lambda: blocks_of(old.open_read()), options=options)
    if existing:
        transaction.add(Overwrite(ref_of(new), FileState.of(existing), made._replace(mode=None)), operands)
    else:
        transaction.add(Create(ref_of(new), made), operands)


def _fill(
    call: Call, source: ResolvedResource, target: ResolvedResource, items: list[SubtreeItem], folder: NewFolder
) -> list[Create]:
    """Copy the items into a new folder. Gives the steps that it will stand for."""
    files = {path: entry for path, entry in items if entry.kind == "file"}
    read, archive = source.reader_of(files), _archive_of(source)
    old_top, new_top = ref_of(source), ref_of(target)
    steps: dict[str, Create] = {}
    for path, entry in items:
        if entry.kind != "file":
            call.checkpoint()
            made = FileState(entry.kind, _mode_of_copy(entry, moving=False))
            if entry.kind == "link":
                made = made._replace(digest=source.below(path).read_link())
                folder.add_link(path, made.digest)
            else:
                folder.add_folder(path, made.mode)
            steps[path] = Create(new_top.below(path), made)
    on_the_way: dict[str, tuple[int | None, Digested]] = {}

    def new_files() -> Iterator[NewFile]:
        for done, (path, entry) in enumerate(files.items()):
            call.checkpoint(done or None, len(files), "files copied")
            mode, content = on_the_way[path] = _mode_of_copy(entry, moving=False), Digested(partial(read, path), call)
            yield NewFile(path, mode, entry.size, content)

    with closing(folder.add_files(new_files(), len(files))) as created:
        for path, write_id in created:
            mode, content = on_the_way.pop(path)
            twin = archive or Twin(old_top.below(path), files[path].write_id)
            made = FileState("file", mode, content.size, content.digest, write_id=write_id, twin=twin)
            steps[path] = Create(new_top.below(path), made)
    return [steps[path] for path, _ in items]


def _archive_of(resource: ResolvedResource) -> Twin | None:
    """It stands for the original of each file that is copied out of it."""
    outermost = resource.outermost_file()
    return None if outermost is resource else Twin(ref_of(outermost), outermost.require().write_id)


def _mode_of_copy(entry: Entry, moving: bool) -> int | None:
    if entry.mode is None:
        return None
    mode = entry.mode if moving else entry.mode & 0o777
    if not entry.file_id:
        mode = mode & 0o755 | 0o600  # An archive's modes were meant for another machine.
    return mode | 0o700 if entry.kind == "directory" else mode
