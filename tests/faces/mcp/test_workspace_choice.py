import json
import os
import sys
from pathlib import Path

import pytest

from moorage.faces.cli.project_folder import if_project
from tests.support.files import make_tree
from tests.support.wire import Server

SYSTEM = (
    [
        os.environ["SYSTEMROOT"],
        os.path.join(os.environ["SYSTEMROOT"], "System32"),
        os.environ["PROGRAMFILES"],
        "C:/",
        f"//?/{os.environ['SYSTEMROOT']}",
    ]
    if sys.platform == "win32"
    else ["/", "/etc", "/usr", "/usr/bin", "/var", "/var/log", "/tmp"]
)


def as_path_of_url(folder):
    return "/" + folder.as_posix().removeprefix("/")


@pytest.mark.parametrize("spell", [str, Path.as_uri, as_path_of_url], ids=["bare path", "url", "path of a url"])
def test_a_client_that_starts_in_home_gets_its_root_and_is_not_told_otherwise(spell, home, tmp_path):
    project = make_tree(tmp_path / "50% of #1", {"a.txt": ""})
    with Server(cwd=home, capabilities={"roots": {}}) as server:
        assert "no workspace" not in server.greeting["instructions"]
        id, asked = server.start("ls"), server.receive()
        answer = {"jsonrpc": "2.0", "id": asked["id"], "result": {"roots": [{"uri": spell(project)}]}}
        server.write(json.dumps(answer).encode())
        assert server.answer(id)["result"]["content"][0]["text"] == "a.txt\t0"


@pytest.mark.parametrize("folder", SYSTEM)
def test_a_system_folder_is_no_workspace(folder):
    with Server(cwd=folder) as server:
        assert "There is no workspace" in server.greeting["instructions"]
        assert "There is no workspace" in server.call("ls", refused=True)


def test_a_folder_of_settings_is_no_workspace_unless_it_is_named_or_one_programs_repository(home):
    repositories = [".dotfiles", ".config/nvim"]
    make_tree(home, {f"{folder}/.git/HEAD": "" for folder in (*repositories, ".config", ".ssh")})
    make_tree(home, dict.fromkeys([".config/gh/a", ".ssh/keys/a", ".kube/a", ".local/share/a", ".tool/work/app/a"], ""))
    for folder in (".config", ".config/gh", ".ssh", ".ssh/keys", ".kube", ".local/share"):
        assert if_project(home / folder) is None, folder
    for folder in (*repositories, ".tool/work/app"):
        assert if_project(home / folder) == home / folder
    with Server(cwd=home / ".kube") as server:
        assert "There is no workspace" in server.call("ls", refused=True)
    with Server(home / ".kube") as server:
        assert server.call("ls") == "a\t0"


def test_a_clients_variable_gives_the_workspace_only_if_it_holds_a_project(home, workspace):
    make_tree(workspace, {"a.txt": ""})
    with Server("--open-project", workspace, cwd=home) as server:
        assert server.call("ls") == "a.txt\t0"
    for value in ("${workspaceFolder}", "", home):
        with Server("--open-project", value, cwd=home) as server:
            assert "There is no workspace" in server.call("ls", refused=True)
