"""A repository with work that is not committed, and ways to tell whether it is as it was."""

import os
import re
from functools import partial

from tests.changes.trees import exact, varied_tree
from tests.support import shell
from tests.support.files import make_tree
from tests.support.shell import git
from tests.support.wire import MOORAGE, Server

run = partial(shell.run, with_changes=True)


def repository(folder):
    """With a second branch, a stash, a staged change, and changed, untracked and ignored files."""
    make_tree(varied_tree(folder), {".gitignore": "*.log\nbuild/\nnode_modules/\n"})
    git(folder, "init", "-qb", "main")
    git(folder, "config", "user.name", "A")
    git(folder, "config", "user.email", "a@example.com")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    git(folder, "switch", "-qc", "side")
    make_tree(folder, {"side.txt": "only on side\n"})
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "side")
    git(folder, "switch", "-q", "main")
    make_tree(folder, {"second.txt": "second\n"})
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "second")
    make_tree(folder, {"a.txt": "stashed\n"})
    git(folder, "stash", "-q")
    make_tree(folder, {"src/b.txt": "staged\n"})
    git(folder, "add", ".")
    return make_tree(folder, {"a.txt": "changed\n", "new/notes.txt": "untracked\n", "build/x.log": "ignored\n"})


def server_bound_by_modes(workspace):
    # Without these capabilities, modes and owners bind root too.
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-chown"] if os.geteuid() == 0 else []
    return Server("--shell", "unsandboxed", "--session", "s", cwd=workspace, command=(*bound, *MOORAGE, "serve"))


def working_files(folder):
    """Contents, links, folders and modes, outside `.git`."""
    return {name: state for name, state in exact(folder)[0].items() if name.split("/")[0] != ".git"}


def file_times(folder):
    names = (name for name in working_files(folder) if (folder / name).is_symlink() or (folder / name).is_file())
    return {name: os.lstat(folder / name).st_mtime_ns for name in names}


def git_state(folder):
    """Also proves that every object which the refs, the index and the stash need is there."""
    git(folder, "fsck", "--no-reflogs", "--no-dangling")
    questions = (["symbolic-ref", "HEAD"], ["for-each-ref"], ["ls-files", "--stage"], ["stash", "list", "-p"])
    return [git(folder, *question) for question in questions]


def step_ids(call, **arguments):
    """Newest first."""
    return re.findall(r"(?m)^[0-9a-f]{8}\b", call("changes", **arguments))


def survivors_are_listed(home):
    """Whether the files that outlived a killed server's command have been noted."""
    return any(path.stat().st_size for path in home.glob(".moorage/state/commands/*/*.survivors"))
