"""How the protected paths are shown to one command: as a private copy, as they are, read-only, or as a stand-in."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable

from moorage.matching.folding import fold
from moorage.mounts.policy import RUNS_CODE
from moorage.mounts.secrets.names import Format
from moorage.paths import is_inside, name_of, parent_of, within
from moorage.sandbox import files
from moorage.sandbox.files import digest_of, identity_at, version_at
from moorage.sandbox.git.confined import ConfinedGit
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.profile import Access, Layer
from moorage.sandbox.protected_paths import Hidden, Protection, Rule
from moorage.sandbox.review import intent, secrets
from moorage.sandbox.review.copies.contents import is_small_enough
from moorage.sandbox.review.copies.private_copy import PrivateCopy
from moorage.sandbox.review.exposed import files_that_run, keep_for_putting_back
from moorage.sandbox.review.keys import KeyStandIns
from moorage.sandbox.review.ledger import Ledger
from moorage.sandbox.review.tracked import TrackedFiles

# Clients follow the settings in these folders as they change, so the whole folder is covered.
_CLIENT_FOLDERS = {parent_of(path) for path in RUNS_CODE if path.endswith((".json", ".toml"))} - {""}


def folders_to_cover(plan: SandboxPlan) -> dict[str, bool]:
    """The outermost folders whose files other programs run, each with whether it is a git folder."""
    found = {}
    for path, (root, one) in plan.placed.items():
        if one.hidden not in (None, Hidden.SECRET) or one.rule is Rule.READ_ONLY:
            continue
        above = parent_of(path)
        if one.in_git == "" and one.kind == "directory":
            if fold(path).endswith(".git") or (path == root.folder and root.label == path):
                found[path] = True
        elif one.rule is Rule.RUNS_CODE and one.in_git is None:
            if fold(name_of(above)) in _CLIENT_FOLDERS and above != root.folder:
                found[above] = False
            elif one.kind == "directory" and not _runs_code(plan, above):
                found[path] = False
    return found


def _runs_code(plan: SandboxPlan, path: str) -> bool:
    return path in plan.placed and plan.placed[path].protection.rule is Rule.RUNS_CODE


class Arrangement:
    """Make it, and use it, only while the ledger is open."""

    def __init__(self, plan: SandboxPlan, ledger: Ledger, command: str, *, can_mount: bool, is_job: bool) -> None:
        self._command, self._left_alone = command, list[str]()
        self._plan, self._ledger, self._can_mount, self._is_job = plan, ledger, can_mount, is_job
        self.instead: dict[str, Layer | None] = {}
        """See `SandboxPlan.layers`."""
        self.copies: list[PrivateCopy] = []
        self.read_only: dict[str, str] = {}
        """What runs code and stays read-only, with the identity of the folder above it."""
        self.held_but_tracked: list[str] = []
        self.usable: list[str] = []
        """The secrets that `policy.use` lists."""
        self.readable_secrets: set[str] = set()
        """Those that the command can also change."""
        self.as_tracked: set[str] = set()
        """The paths whose stand-ins git is to see as unchanged."""
        self.keys = KeyStandIns(plan, ledger)
        self._choose_folders()

    def _choose_folders(self) -> None:
        plan, ledger, coverable = self._plan, self._ledger, folders_to_cover(self._plan)
        files_in = defaultdict(list)
        for path in files_that_run(plan):
            folder = path
            while folder and folder not in coverable:
                folder = parent_of(folder)
            files_in[folder].append(path)
        self._to_copy = {}
        for folder, is_git in coverable.items():
            is_own = bool(files_in[folder]) and all(map(ledger.is_own, files_in[folder]))
            is_watched = not is_git and (parent_of(folder) in plan.root_folders or plan.holds_hooks(folder))
            may_be_removed = is_own or (self._can_mount and not is_git and intent.removes(self._command))
            if may_be_removed and not (self._is_job or is_watched):
                self._expose(folder, files_in[folder])  # A folder that is covered can't be removed.
            elif self._can_mount and (is_git or is_small_enough(folder)):
                self._to_copy[folder] = is_git
            else:
                self._fix(path for path in plan.placed if is_inside(path, [folder]) and _runs_code(plan, path))
        for path in files_in[""]:
            if self._may_be_exposed(path):
                self._expose(path, [path])
            else:
                self._fix([path])

    def _may_be_exposed(self, path: str) -> bool:
        """Whether a single file is left for git to replace. A job's change could not be told from the person's."""
        above = parent_of(path)
        is_live = above == os.path.realpath(os.path.expanduser("~")) or (
            fold(name_of(path)) in (".git", ".gitconfig") and above in self._plan.root_folders
        )
        return (self._ledger.is_own(path) and not self._is_job) or (self._can_mount and not (self._is_job or is_live))

    def _expose(self, top: str, paths: list[str]) -> None:
        placed = self._plan.placed
        if not all(placed[path].protection.hidden or keep_for_putting_back(self._ledger, path) for path in paths):
            self._fix(paths)
            return
        inside = [top] if top in paths else [path for path in placed if is_inside(path, [top])]
        for path in inside:
            if _is_reviewed(placed[path].protection) and path not in self._plan.root_folders:
                self.instead[path] = None

    def _fix(self, paths: Iterable[str]) -> None:
        for path in paths:
            if self._plan.placed[path].protection.kind != "link":
                self.read_only[path] = identity_at(parent_of(path))

    def show_secrets(self, git: ConfinedGit, own: set[str], copy_of: Callable[[str], str | None]) -> TrackedFiles:
        """`copy_of` gives a file with the same content as another."""
        plan, ledger = self._plan, self._ledger
        closed = set(plan.closed_paths())
        held = [path for path in ledger.records.latest_held if self._can_mount and not is_inside(path, self._to_copy)]
        held = [path for path in held if plan.by_name(path, "file").rule is Rule.RUNS_CODE and path not in closed]
        tracked = TrackedFiles(plan, ledger, git, {*(closed - own), *plan.private_paths(), *held})
        for path in secrets.secrets_in(plan):
            protection, stand_in = plan.placed[path].protection, tracked.content.get(path)
            if protection.is_usable:
                self.usable.append(path)
            if path in own or stand_in == "":
                self._uncover(path, protection)
            elif protection.is_usable and not self._is_copied_git_config(path, protection):
                # git would record the real file's size and time, and on the host take the person's edit for none.
                stand_in = copy_of(path) if stand_in and self._can_mount else None
                self.instead[path] = Layer(path, Access.READ, stand_in=stand_in)
                if stand_in:
                    self.as_tracked.add(path)
        for path, stand_in in tracked.content.items():
            if not (stand_in and self._can_mount) or path in self.readable_secrets or path in self.usable:
                continue
            if path in held:
                if not self._would_be_committed_back(path, stand_in):
                    continue
                self.held_but_tracked.append(path)
            self.instead[path] = Layer(path, Access.HIDDEN, stand_in=stand_in)
            self.as_tracked.add(path)
        if self._can_mount:
            self.instead.update((layer.path, layer) for layer in self.keys.prepare(self.instead))
        return tracked

    def _uncover(self, path: str, protection: Protection) -> None:
        is_changeable = protection.rule is Rule.OPEN or (
            protection.rule is Rule.RUNS_CODE
            and path not in self.read_only
            and keep_for_putting_back(self._ledger, path)
        )
        self.instead[path] = None if is_changeable else Layer(path, Access.READ)
        self.readable_secrets.add(path)

    def _would_be_committed_back(self, path: str, in_index: str) -> bool:
        """Whether the index has a change that the host lacks, so that `git commit -a` would undo it."""
        held = self._ledger.held_at(path)
        if held is None or not held.wanted:
            return False
        is_missing = not version_at(path) or path in self._ledger.records.mount_points
        return held.wanted == digest_of(files.read(in_index)) or (is_missing and not held.base)

    def _is_copied_git_config(self, path: str, protection: Protection) -> bool:
        """The private copy leaves out its logins."""
        is_config = protection.judged_as is Format.GIT_CONFIG and name_of(path) in ("config", "config.worktree")
        is_secret = protection.hidden is Hidden.SECRET
        return is_config and is_secret and protection.in_git is not None and is_inside(path, self._to_copy)

    def make_copies(self) -> None:
        plan = self._plan
        for folder, is_git in self._to_copy.items():
            covered = []
            for path in (*plan.placed, *plan.private_paths(), *self._to_copy):
                if not (below := within(folder, path)):
                    continue
                one = plan.placed[path].protection if path in plan.placed else None
                is_copied = one and (_is_reviewed(one) or self._is_copied_git_config(path, one) or one.kind == "link")
                if path in self._to_copy or path in plan.root_folders or path in self.read_only:
                    covered.append(below)
                elif is_copied or (path in self.instead and self.instead[path] is None):
                    self.instead[path] = None
                else:
                    covered.append(below)
            outermost = [path for path in covered if not is_inside(parent_of(path), covered)]
            self.copies.append(PrivateCopy(folder, self._ledger, is_git=is_git, covered=outermost))
        self.copies.sort(key=lambda copy: not copy.is_git)  # The judge asks git about the others.

    def leave_untracked_folders_alone(self, git: ConfinedGit) -> None:
        """`git stash -u` stops half-way at a folder that it can't remove, so git is made to ignore such a one."""
        if intent.clears_untracked_files(self._command):
            for folder in (folder for folder, is_git in self._to_copy.items() if not is_git):
                work_tree = self._plan.work_tree_of(folder)
                if work_tree and not git.run('cd "$1" && git ls-files -- "$2"', work_tree, folder):
                    self._left_alone.append(folder)

    def hidden_from_git(self) -> dict[str, str | None]:
        """The paths that git must not add as the command sees them, each with its work tree."""
        plan = self._plan
        paths = [path for path in plan.hidden_paths() if path not in self.readable_secrets]
        paths = [path for path in paths if path not in plan.placed or plan.placed[path].protection.kind != "link"]
        return {path: plan.work_tree_of(path) for path in (*paths, *self._left_alone) if "/.git/" not in path}


def _is_reviewed(protection: Protection) -> bool:
    return not protection.hidden and protection.rule is not Rule.READ_ONLY
