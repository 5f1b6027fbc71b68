"""Undo among hard links, closed folders and git's rarer layouts."""

import os
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from moorage.state.snapshot_store import SnapshotStore
from moorage.watch.hard_links import HardLinkWatch
from tests.changes.commands.support import (
    git_state,
    repository,
    run,
    server_bound_by_modes,
    step_ids,
    survivors_are_listed,
    working_files,
)
from tests.support.files import make_tree
from tests.support.full_disk import no_file_larger_than
from tests.support.refusal import refused
from tests.support.shell import git, needs, until

pytestmark = needs("bwrap", "git")


def as_a_person(folder, command):
    subprocess.run(["sh", "-c", command], cwd=folder, check=True)


def undo_and_redo(call, command, state):
    before = state()
    assert "note: changed " in call("bash", command=command)
    after = state()
    for wanted, redo in [(before, False), (after, True), (before, False)]:
        call("undo", redo=redo)
        assert state() == wanted


@pytest.mark.parametrize(
    "command", ["echo more >> f", "ln -f f other", "ln other new; echo more >> other", "echo more >> f; ln -f f other"]
)
def test_each_name_of_a_file_gets_its_own_content_back(workspace, call, command):
    make_tree(workspace, {"f": "f\n", "other": "other\n"})
    os.link(workspace / "f", workspace / "g")
    undo_and_redo(call, command, lambda: working_files(workspace))
    assert (workspace / "f").samefile(workspace / "g") or "ln -f" in command


@pytest.mark.parametrize(
    "command",
    [
        "ln d/f new; echo more >> new; rm new",
        "cp -al d copy; echo more >> copy/f; rm -r copy",
        "echo more >> second; rm second",
        "echo more >> second; sed -i s/e/x/ second",
    ],
)
def test_a_write_through_a_name_that_is_gone_again_is_a_change(workspace, session, call, command):
    make_tree(workspace, {"d/f": "f\n", "d/first": "first\n"})
    os.link(workspace / "d/first", workspace / "second")
    time.sleep(0.03)  # A file that is newer than a tick of the clock would be looked at again anyway.
    undo_and_redo(call, command, lambda: working_files(workspace))


@pytest.mark.parametrize("has_fanotify", [True, False])
@pytest.mark.parametrize("install", ["true", "mkdir node_modules", "mkdir node_modules; ln d/f node_modules/f"])
def test_a_write_through_a_link_in_a_folder_that_is_left_out_is_a_change(
    workspace, session, call, monkeypatch, install, has_fanotify
):
    if not has_fanotify:
        monkeypatch.setattr(HardLinkWatch, "_start_fanotify", lambda _: None)
    git(make_tree(workspace, {"d/f": "f\n", ".gitignore": "node_modules\n"}), "init", "-q")
    time.sleep(0.03)  # A file that is newer than a tick of the clock would be looked at again anyway.
    run(session, install)
    for _ in range(2):
        command = "mkdir -p node_modules; [ -e node_modules/f ] || ln d/f node_modules; echo more >> node_modules/f"
        assert run(session, command) == "note: changed 1 files: d/f"
    call("undo", steps=2)
    assert (workspace / "d/f").read_text() == "f\n"


@pytest.mark.parametrize("command", ["rm f; mkfifo f", "rm -r d; mkfifo d", "mv f moved; mkfifo f"])
def test_a_named_pipe_gives_way_to_what_it_replaced(workspace, session, call, command):
    before = working_files(make_tree(workspace, {"f": "f", "d/e": "e"}))
    run(session, command)
    for redo in (False, True, False):
        assert "note:" not in call("undo", redo=redo).replace("note: took back", "")
    assert working_files(workspace) == before


def test_the_mode_of_the_workspace_itself_comes_back(workspace, call):
    undo_and_redo(call, "chmod -R 751 .", lambda: workspace.stat().st_mode)


@needs("setpriv")
def test_read_only_and_unreadable_files_and_folders_do_not_stop_undo(workspace):
    def state():
        names = ["shut", "shut/a", "shut/new", "d", "d/e", "d/e/b", "f", "made"]
        found = {name: (workspace / name).stat() for name in names if os.path.exists(workspace / name)}
        return {name: (one.st_mode, one.st_size if name in ("shut/a", "f") else 0) for name, one in found.items()}

    make_tree(workspace, {"shut/a": "a", "d/e/b": "b", "f": "f"})
    (workspace / "shut").chmod(0o555)
    with server_bound_by_modes(workspace) as server:
        for command in [
            "echo longer > shut/a",
            "chmod u+w shut; rm shut/a; touch shut/new; chmod u-w shut",
            "chmod 0 f",
            "rm d/e/b; chmod 0 d/e d",
            "mkdir made; touch made/c; chmod 0 made",
        ]:
            undo_and_redo(server.call, command, state)


@needs("setpriv")
@pytest.mark.parametrize("ending", ["job ends", "another call comes first", "server is killed"])
def test_a_job_cannot_hide_its_changes_in_an_unreadable_folder(workspace, ending):
    before = working_files(make_tree(workspace, {"d/gone": "1", "d/changed": "2"}))
    with server_bound_by_modes(workspace) as server:
        command = "rm d/gone; echo 3 > d/changed; chmod 0 d; read -r _"
        job = server.call("bash", command=command, background=True).split()[1]
        until(lambda: not (workspace / "d").stat().st_mode & 0o777)
        if ending == "another call comes first":
            server.call("bash", command="true")
        if ending == "server is killed":
            server.process.kill()
            until(lambda: survivors_are_listed(Path.home()))
        else:
            server.call("job", id=job, action="kill")
    with server_bound_by_modes(workspace) as server:
        [step] = set(step_ids(server.call))
        assert not (workspace / "d").stat().st_mode & 0o777
        server.call("undo", id=step)
    assert working_files(workspace) == before


@pytest.mark.parametrize(
    "command",
    [
        "git branch -m side side/x",
        "git branch -qD topic/a && git branch topic",
        "git clone -q --bare . copy.git",
        "git -c protocol.file.allow=always submodule add -q $PWD lib",
    ],
)
def test_nested_branches_and_new_repositories_go_and_come_whole(workspace, call, command):
    as_a_person(repository(workspace), "git branch topic/a")
    modules = workspace / ".git/modules"
    undo_and_redo(call, command, lambda: (working_files(workspace), git_state(workspace), [*modules.glob("*")]))


@pytest.mark.parametrize("removal", ["rm f", "mv f aside"])
def test_a_file_that_comes_back_is_newer_than_what_was_built_from_its_stand_in(workspace, session, call, removal):
    make_tree(workspace, {"f": "first"})
    run(session, removal)
    run(session, "echo second > f")
    time.sleep(0.02)
    make_tree(workspace, {"built": "from second"})
    call("undo", steps=2)
    assert (workspace / "f").stat().st_mtime_ns > (workspace / "built").stat().st_mtime_ns


def test_a_folder_that_has_become_a_link_is_named_and_not_followed(workspace, session, call, tmp_path):
    make_tree(workspace, {"d/x": "x", "f": "f"})
    run(session, "rm d/x f")
    [step] = step_ids(call)
    as_a_person(workspace, f"mv d {tmp_path}/outside; ln -s {tmp_path}/outside d")
    with refused(rf': d has been changed since.* call undo\(id="{step}", path="f"\)\.$', workspace):
        call("undo")
    assert not os.listdir(tmp_path / "outside")


def test_a_new_folder_that_stays_is_named(workspace, session, call):
    run(session, "mkdir new; touch new/a")
    make_tree(workspace, {"new/mine": "mine"})
    assert "the folder new stays" in call("undo")


def test_a_store_that_could_not_be_made_is_made_once_there_is_room(tmp_path):
    store = SnapshotStore(tmp_path)
    with no_file_larger_than(0), pytest.raises(sqlite3.OperationalError, match="disk"):
        store.open()
    store.open()
    assert store.versions() == {}
    store.close()
