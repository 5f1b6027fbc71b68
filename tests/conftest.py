import itertools
import os

import pytest

from moorage import Harness
from tests.support.platforms import IS_WINDOWS, NEED_THE_SHELL, skip_at_what_is_lacking  # noqa: F401
from tests.support.stores import stores  # noqa: F401

collect_ignore_glob = NEED_THE_SHELL if IS_WINDOWS else []
_home_numbers = itertools.count()


def pytest_collection_modifyitems(items):
    if half := os.environ.get("MOORAGE_TEST_HALF"):  # From .ci/wine.
        items[:] = items[int(half) :: 2]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Every test, and every process it starts, has a home of its own and none of the real one's credentials."""
    # Not by `mktemp`, which lists all the earlier tests' folders each time.
    folder = tmp_path_factory.getbasetemp() / "home" / str(next(_home_numbers))
    folder.mkdir(0o700, parents=True)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    if IS_WINDOWS:
        monkeypatch.setenv("APPDATA", str(folder / "AppData/Roaming"))
        monkeypatch.setenv("LOCALAPPDATA", str(folder / "AppData/Local"))
    for name in list(os.environ):
        if name.startswith(
            ("AWS_", "AZURE_", "GOOGLE_", "XDG_", "MOORAGE_RUNTIME", "CLAUDE_", "CODEX_", "GEMINI_", "VSCODE_")
        ) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    return folder


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def harness(workspace):
    with Harness(workspace) as harness:
        yield harness


@pytest.fixture
def session(harness):
    return harness.session("test")


@pytest.fixture
def call(session):
    """Runs a tool and gives its text."""
    return lambda tool, /, **arguments: session.call(tool, **arguments).text
