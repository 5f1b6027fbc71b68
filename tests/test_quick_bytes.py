"""The quick forms give what the methods of `bytes` give."""

import random

from moorage import quick_bytes


def test_each_gives_what_pythons_own_does():
    chance = random.Random(1)
    for _ in range(1500):
        alphabet = chance.choice([b"a\n", b"aaaaaaab\n", b"\0\xff\xc3\xa9\n"])
        data = bytes(chance.choices(alphabet, k=chance.randrange(chance.choice([5, 200, 5000]))))
        start, end = sorted(chance.randrange(len(data) + 1) for _ in range(2))
        text = data[end : end + chance.randrange(1, 80)] or b"ab"
        table = chance.randbytes(256)
        assert quick_bytes.finder_for(text)(data, text, start) == data.find(text, start)
        assert quick_bytes.find(data, text, len(data) + 1) == -1
        assert quick_bytes.find_last(data, b"\n", 0, end) == data.rfind(b"\n", 0, end)
        assert quick_bytes.count_newlines(data, start, end) == data.count(b"\n", start, end)
        assert quick_bytes.translate(data, table) == data.translate(table)
