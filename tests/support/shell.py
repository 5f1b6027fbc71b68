"""Running commands in tests."""

import re
import shutil
import subprocess
import time

import psutil
import pytest

DENIED = "Permission denied"
READ_ONLY = "Read-only file system"
HIDDEN = "# Moorage hides this file"
BUSY = "resource busy"
MISSING = "No such file or directory"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not on PATH: {', '.join(missing)}")


def run(session, command, *, with_changes=False, **arguments):
    """The output of a command that must succeed. As a rule, without the note that names the files it changed."""
    output, _, last = session.call("bash", command=command, **arguments).text.rpartition("\n")
    assert last == "exit_code: 0", output
    return output if with_changes else re.sub(r"(?m)(\A|\n)note: changed \d+ files: .*", "", output)


def fails(session, command, reason):
    """The output of a command that must fail, and give a reason that matches the regular expression."""
    output, _, last = session.call("bash", command=command).text.rpartition("\n")
    assert last != "exit_code: 0", command
    assert re.search(reason, re.sub(r"(?m)^note: .*", "", output)), output
    return output


def git(folder, *words):
    return subprocess.run(["git", *map(str, words)], cwd=folder, check=True, capture_output=True, text=True).stdout


def until(condition, every=0.02):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(every)
    return value


def sleepers():
    """The `sleep` processes below this one."""
    return [child for child in alive(psutil.Process().children(recursive=True)) if _is_sleep(child)]


def _is_sleep(process):
    try:
        return process.name() == "sleep"
    except psutil.NoSuchProcess:
        return False


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))
