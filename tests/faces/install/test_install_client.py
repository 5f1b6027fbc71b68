import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.faces.install import json_edits
from moorage.faces.install.clients import CLIENTS
from moorage.faces.install.config_file import ConfigFile, snippet
from tests.support.files import make_tree, make_zip
from tests.support.platforms import at_home, rounds
from tests.support.wire import Server, run_cli

ENTRY = {"command": "/bin/moorage", "args": ["serve"]}
PLACES = {
    "claude-code": (".claude.json", "mcpServers"),
    "claude-desktop": (".config/Claude/claude_desktop_config.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".config/Code/User/mcp.json", "servers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "zed": (".config/zed/settings.json", "context_servers"),
}


@pytest.fixture(autouse=True)
def no_real_client(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "CODEX", "GEMINI", "VSCODE", "FLATPAK", "APPDATA", "LOCALAPPDATA")):
            monkeypatch.delenv(name)


def existing(home, client, content):
    return make_tree(home, {PLACES[client][0]: content}) / PLACES[client][0]


def parsed(client, text):
    return (tomllib if client == "codex" else json).loads(text)


@pytest.mark.skipif(sys.platform != "linux", reason="these are the places on Linux")
@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_gets_the_entry_that_its_example_shows(client, home, workspace):
    assert run_cli("install", client, cwd=workspace).returncode == 0
    file, table = PLACES[client]
    entry = parsed(client, (home / file).read_text())[table]["moorage"]
    assert os.path.isabs(entry["command"]) and os.access(entry["command"], os.X_OK)
    assert (home / file).stat().st_mode & 0o777 == 0o600
    [example] = (Path(__file__).parents[3] / "clients/configs").glob(f"{client}.*")
    assert example.read_text() == snippet(CLIENTS[client], entry | {"command": "/absolute/path/to/moorage"})


def test_the_entry_serves_its_mounts_from_any_folder(home, workspace):
    make_tree(workspace, {"my docs/a.md": "hello", "m.toml": "[policy]\ndeny = ['*.key']", "x.key": "k"})
    make_zip(workspace / "k.zip", {"in/b.md": "zipped"})
    flags = [".", "--mount", "docs=my docs", "--mount", "kit=k.zip!/in", "--config", "m.toml", "--read-only"]
    printed = run_cli("install", "cursor", *flags, "--print", cwd=workspace).stdout
    assert not (home / ".cursor").exists()
    run_cli("install", "cursor", *flags, cwd=workspace, check=True)
    assert (home / ".cursor/mcp.json").read_text() == printed
    entry = json.loads(printed)["mcpServers"]["moorage"]
    with Server(*entry["args"], command=[entry["command"]], cwd="/", env=at_home(home)) as server:
        assert server.call("read", path="@docs/a.md") == "1\thello"
        assert server.call("read", path="@kit/b.md") == "1\tzipped"
        assert "policy" in server.call("read", path="x.key", refused=True)
        assert "write" not in [tool["name"] for tool in server.request("tools/list")["tools"]]


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--mount", "docs=nowhere"], "Nothing was installed, because of @docs"),
        (["--mount", "docs"], "takes ALIAS=LOCATION"),
        (["--tools", "raed"], "Did you mean read?"),
        (["nowhere"], "is not a folder"),
    ],
)
def test_flags_that_could_not_work_install_nothing(flags, why, home, workspace):
    done = run_cli("install", "cursor", *flags, cwd=workspace)
    assert done.returncode == 1 and why in done.stderr
    assert not (home / ".cursor").exists()


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("git:repo@main", "git:{}repo@main"),
        ("sqlite:///a.db?table=t", "sqlite:///{}a.db?table=t"),
        ("memory:", "memory:"),
    ],
)
def test_the_path_in_a_location_is_made_absolute(typed, written, workspace):
    printed = run_cli("install", "cursor", "--mount", f"m={typed}", "--print", cwd=workspace).stdout
    assert (
        json.loads(printed)["mcpServers"]["moorage"]["args"][-1] == f"m={written.format(os.path.join(workspace, ''))}"
    )


FILES = [
    ("zed", '// mine\n{\n\t"theme": "a//b", // why\n\t/* "context_servers": {} */\n\t"é": [1, 2,],\n}\n'),
    ("zed", '{\n  "a": 1 // last\n}'),
    ("zed", '{"a":1}'),
    ("cursor", '{\n  "mcpServers": {}\n}\n'),
    ("cursor", '{\n    "mcpServers": {\n        // none yet\n    },\n    "z": 1.0e3\n}\n'),
    ("cursor", '{\n  "mcpServers": {\n    "other": {"command": "x,}"}  \n  }\n}\n'),
    ("codex", '# mine\nmodel = "x" # why\n\n[mcp_servers.other]\ncommand = "x"\n\n# about t\n[t]\na = """\n[b]\n"""\n'),
    ("codex", 'model = "x"'),
    ("codex", 'mcp_servers.other.command = "x"\n'),
]


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(("client", "text"), FILES)
def test_install_then_remove_gives_back_the_same_bytes(client, text, bom, newline, home):
    original = (bom + text.replace("\n", newline)).encode()
    file = existing(home, client, original)
    assert ConfigFile(CLIENTS[client]).install(ENTRY)
    assert ConfigFile(CLIENTS[client]).entry == ENTRY
    if newline.encode() in original:
        assert file.read_bytes().count(b"\n") == file.read_bytes().count(newline.encode())
    assert not ConfigFile(CLIENTS[client]).install(ENTRY)
    assert ConfigFile(CLIENTS[client]).remove()
    assert file.read_bytes() == original
    assert not ConfigFile(CLIENTS[client]).remove()


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("cursor", '{"mcpServers": {"moorage": {"command": "old", /* keep */ "env": {"A": "1"}},\n// next\n"b": {}}}'),
        ("codex", '[mcp_servers.moorage]\ncommand = "old" # keep\n[mcp_servers.moorage.env]\nA = "1"\n# next\n[b]\n'),
        ("codex", 'mcp_servers = { moorage = { command = "old", env = { A = "1" } } } # keep\n# next\n'),
    ],
)
def test_what_the_user_added_to_and_after_the_entry_stays(client, text, home):
    file = existing(home, client, text)
    ConfigFile(CLIENTS[client]).install(ENTRY)
    assert ConfigFile(CLIENTS[client]).entry == ENTRY | {"env": {"A": "1"}}
    assert "keep" in file.read_text()
    ConfigFile(CLIENTS[client]).remove()
    assert "moorage" not in file.read_text() and "next" in file.read_text()
    ConfigFile(CLIENTS[client]).install(ENTRY)
    assert ConfigFile(CLIENTS[client]).entry == ENTRY


@pytest.mark.parametrize(
    ("client", "content", "cause"),
    [
        ("cursor", b'{\n"a": 1\n"b": 2}', "line 3"),
        ("cursor", b"{,}", "can't be parsed"),
        ("cursor", b'{"a": "\xff"}', "can't be parsed"),
        ("cursor", b'{"mcpServers": []}', "must be an object"),
        ("cursor", b'{"mcpServers": {"moorage": {"url": "x"}}}', "--remove"),
        ("codex", b"a = \n", "line 1"),
    ],
)
def test_a_file_that_is_not_understood_is_left_alone(client, content, cause, home, workspace):
    file = existing(home, client, content)
    done = run_cli("install", client, cwd=workspace)
    assert done.returncode == 1 and cause in done.stderr and str(file) in done.stderr
    assert file.read_bytes() == content


def test_a_linked_dotfile_stays_a_link_and_keeps_its_mode(home):
    real = make_tree(home, {"dotfiles/claude.json": "{}"}) / "dotfiles/claude.json"
    real.chmod(0o640)
    (home / ".claude.json").symlink_to(real)
    ConfigFile(CLIENTS["claude-code"]).install(ENTRY)
    assert (home / ".claude.json").is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert json.loads(real.read_text()) == {"mcpServers": {"moorage": ENTRY}}
    assert os.listdir(real.parent) == ["claude.json"]


PACKAGED = "local/Packages/Claude_1/LocalCache/Roaming/Claude/claude_desktop_config.json"


@pytest.mark.parametrize(
    ("platform", "variable", "client", "place"),
    [
        ("linux", "CODEX_HOME", "codex", "local/config.toml"),
        ("linux", "CLAUDE_CONFIG_DIR", "claude-code", "local/.claude.json"),
        ("linux", "GEMINI_CLI_HOME", "gemini", "local/.gemini/settings.json"),
        ("linux", "XDG_CONFIG_HOME", "zed", "local/zed/settings.json"),
        ("darwin", "XDG_CONFIG_HOME", "zed", ".config/zed/settings.json"),
        ("darwin", "XDG_CONFIG_HOME", "vscode", "Library/Application Support/Code/User/mcp.json"),
        ("win32", "APPDATA", "zed", "local/Zed/settings.json"),
        ("win32", "APPDATA", "claude-desktop", "local/Claude/claude_desktop_config.json"),
        ("win32", "LOCALAPPDATA", "claude-desktop", PACKAGED),
    ],
)
def test_the_place_follows_the_system_and_the_clients_variables(platform, variable, client, place, home, monkeypatch):
    make_tree(home, {PACKAGED: "{}"})
    with monkeypatch.context() as patch:
        patch.setenv(variable, str(home / "local"))
        patch.setattr(sys, "platform", platform)
        found = CLIENTS[client].file()
    assert found == home / place


GAPS = st.sampled_from(["", " ", "\n", "\r\n  ", " // c,}\n", '/* "c */', "\n\t"])


@settings(max_examples=rounds(400), derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from("abcd"), st.sampled_from([1, "//", {"x": []}])), st.booleans(), st.data())
def test_json_edits_keep_the_values_and_comments_of_any_layout(values, has_trailing_comma, data):
    def padded(text):
        return data.draw(GAPS) + text + data.draw(GAPS)

    members = ",".join(padded(f'"{key}":{json.dumps(value)}') for key, value in values.items())
    if members and has_trailing_comma:
        members += ","
    text = padded("{" + members + data.draw(GAPS) + "}")
    added = json_edits.put(text, ("new",), ENTRY)
    assert json_edits.parse(added) == values | {"new": ENTRY}
    for key in [*values, "new"]:
        left = json_edits.drop(added, (key,))
        assert json_edits.parse(left) == {k: v for k, v in (values | {"new": ENTRY}).items() if k != key}
        assert (left.count("// c"), left.count("/*")) == (text.count("// c"), text.count("/*"))


STORES = """
[[mount]]
alias = "b"
source = "s3://bucket"
options = { endpoint = "http://127.0.0.1:1", access_key_id = "made", secret_access_key = "up" }
[[git_credential]]
host = "git.example"
username = "me"
token_env = "MY_TOKEN"
"""


def test_the_names_of_needed_variables_are_passed_on_and_never_their_values(home, workspace, monkeypatch):
    make_tree(home, {".moorage/config.toml": STORES})
    monkeypatch.setenv("AWS_CA_BUNDLE", "made-up-value")
    monkeypatch.setenv("MY_TOKEN", "made-up-value")
    monkeypatch.setenv("PGPASSWORD", "made-up-value")
    codex = existing(home, "codex", '[mcp_servers.moorage]\ncommand = "x"\nenv_vars = ["A"]\ntool_timeout_sec = 9\n')
    gemini = existing(home, "gemini", '{"mcpServers": {"moorage": {"command": "x", "env": {"MY_TOKEN": "$B"}}}}')
    run_cli("install", "codex", cwd=workspace, check=True)
    run_cli("install", "gemini", cwd=workspace, check=True)

    entry = tomllib.loads(codex.read_text())["mcp_servers"]["moorage"]
    assert {"A", "AWS_SECRET_ACCESS_KEY", "AWS_CA_BUNDLE", "MY_TOKEN"} < set(entry["env_vars"])
    assert "PGPASSWORD" not in entry["env_vars"] and entry["tool_timeout_sec"] == 9
    env = json.loads(gemini.read_text())["mcpServers"]["moorage"]["env"]
    assert env["AWS_CA_BUNDLE"] == "${AWS_CA_BUNDLE}" and env["MY_TOKEN"] == "$B" and "AWS_PROFILE" not in env
    assert "made-up-value" not in codex.read_text() + gemini.read_text()
    assert "has this entry already" in run_cli("install", "codex", cwd=workspace).stdout
    assert "MY_TOKEN. Add them" in run_cli("install", "claude-desktop", cwd=workspace).stdout
