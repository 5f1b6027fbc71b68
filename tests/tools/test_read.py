import os
import random
import socket

import pytest

from moorage import MoorageError
from tests.support.files import results


@pytest.fixture
def read(workspace, call):
    def read(content, **arguments):
        (workspace / "f").write_bytes(content)
        return call("read", path="f", **arguments)

    return read


@pytest.mark.parametrize(
    "content",
    [
        b"a\n\xc3\xa9\n",
        b"a\n\xc3\xa9",
        b"a\r\n\xc3\xa9\r\n",
        b"\xef\xbb\xbfa\n\xc3\xa9\n",
        "a\r\né\r\n".encode("utf-16"),
        b"\xfe\xff" + "a\né".encode("utf-16-be"),
        "a\né\n".encode("utf-32"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == "1\ta\n2\té"


def test_lines_end_at_newline_only(read, call):
    assert read("a\fb\u2028c\rd\nlast\n".encode()) == "1\ta\fb\u2028c\rd\n2\tlast"
    assert call("grep", pattern="last") == "f\n2:last"


def test_offset_and_limit_say_how_to_go_on(read):
    assert read(b"a\nb\nc\n", offset="2", limit=1) == "2\tb\nnote: more lines follow; go on with offset=3"
    assert read(b"a\nb\nc\n", offset=2, limit=2) == "2\tb\n3\tc"
    assert read(b"a\nb\nc", offset=-2) == "2\tb\n3\tc"
    assert read(b"a\n", offset=-9) == "1\ta"
    assert read(b"\n\na\n\n", offset=-3) == "2\t\n3\ta\n4\t"
    assert read(b"", offset=-1) == "note: the file is empty"


def test_nothing_to_show_is_said(read, call):
    assert read(b"") == "note: the file is empty"
    assert read(b"\n") == "1\t"
    assert read(b"a\nb\n", offset=3) == "note: offset 3 is past the end: there are 2 lines"
    with pytest.raises(MoorageError, match=r"is a folder\. Use ls"):
        call("read", path=".")


def test_a_long_line_is_cut_and_column_reads_on(read):
    line = "".join(f"{number}é" for number in range(400_000))
    first = read(f"short\n{line}\nend\n".encode())
    assert results(first) == ["1\tshort", f"2\t{line[:2000]}", "3\tend"]
    assert "offset=2 column=2001" in first
    assert results(read(line.encode(), column=2_000_001)) == [f"1\t{line[2_000_000:2_002_000]}"]
    assert read(line.encode(), column=len(line)) == "1\té"


def test_paging_a_large_file_gives_every_line_once(read, call):
    chance = random.Random(1)
    lines = ["é" * chance.randrange(300) for _ in range(9_000)]
    text, seen = read("\r\n".join(lines).encode() + b"\r\n"), []
    while True:
        assert len(text) <= 40_000
        seen += results(text)
        if "offset=" not in text:
            break
        text = call("read", path="f", offset=text.rpartition("=")[2])
    assert seen == [f"{number}\t{line}" for number, line in enumerate(lines, 1)]


def test_a_window_from_the_end_of_a_large_file_is_right_however_far_back_it_begins(workspace, call):
    (workspace / "f").write_text("".join(f"{number:<700000}\n" for number in range(1, 31)))
    for back in (1, 2, *range(21, 27), 30):  # About 23 of these lines stay in memory while the lines are counted.
        assert call("read", path="f", offset=-back, limit=1).startswith(f"{31 - back}\t{31 - back} ")


def test_invalid_bytes_are_escaped_and_encoding_reads_them(read):
    shown = read("café\n".encode("cp1252"))
    assert results(shown) == ["1\tcaf\\xe9"]
    assert "encoding" in shown
    assert read("中文\n".encode("gbk"), encoding="GBK") == "1\t中文"


@pytest.mark.parametrize("encoding", ["klingon", "base64", "unicode_escape", "a\0"])
def test_an_unknown_encoding_is_refused(read, encoding):
    with pytest.raises(MoorageError, match="not a text encoding"):
        read(b"a", encoding=encoding)


def test_a_binary_file_gives_its_size(read):
    assert "5 bytes" in read(b"ab\0cd")


def test_a_pipe_or_socket_is_refused_by_read_and_skipped_by_grep(workspace, call, monkeypatch):
    os.mkfifo(workspace / "pipe")
    monkeypatch.chdir(workspace)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        for name in ("pipe", "socket"):
            with pytest.raises(MoorageError, match="not a regular file"):
                call("read", path=name)
        assert call("grep", pattern="x").startswith("note: no matches")


def test_arguments_are_taken_as_models_send_them(workspace, call):
    (workspace / "f").write_text("a\nb\n")
    assert call("read", file_path="f", offset="2", limit=None) == "2\tb"
    with pytest.raises(MoorageError, match=r"Unknown argument ofset\. Did you mean offset\?.*path, .*offset, limit"):
        call("read", path="f", ofset=1)
    with pytest.raises(MoorageError, match="path is required"):
        call("read")
