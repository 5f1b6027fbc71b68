"""Finding the statements around a change to Python code, which can be parsed in place of the whole file."""

import re
from collections.abc import Iterator

from moorage.outline.difference import difference_of

_CLAUSE = r"(?:else|elif|except|finally)\b"
_FIRST_LINE = re.compile(rf"([ \t]*)(?:def|class|async def) |()(?!{_CLAUSE})[A-Za-z_]")
"""Of a definition at any depth, or of any statement at the top."""
_GAP = r"(?:[ \t\f]|\\\r?\n?)*+"
_DECLARATIONS = [
    re.compile(rf"{word}\b((?:{_GAP}\w++{_GAP},)*+{_GAP}\w++){_GAP}(?![^;#\r\n])") for word in ("global", "nonlocal")
]
_ODD_LINE_START = re.compile(r"\f|\r(?!\n)")


def _string(quote: str) -> str:
    """One that begins with this quote. Since Python 3.12 an f-string may hold others, so only a simple one matches."""
    is_formatted = rf"(?<=[fFtT]{quote})|(?<=[fFtT][rR]{quote})"  # Or it follows a keyword, which does no harm.
    other = "'" if quote == '"' else '"'
    code = rf"""[^'"{{}}\\#\n]++|{other}[^'"{{}}\\\n]*+{other}"""
    field = rf"\{{\{{|\{{(?:{code}|\{{(?:{code})*+\}})*+\}}"

    def rest(text: str) -> str:
        return rf"(?:{quote * 2}(?:{text}|\n|{quote}(?!{quote * 2}))*+{quote * 3}|(?!{quote * 2})(?:{text})*+{quote})"

    formatted, plain = rest(rf"[^{quote}\\{{\n]++|\\[^{{]|{field}"), rest(rf"[^{quote}\\\n]++|\\[\s\S]")
    return rf"{quote}(?:(?={is_formatted}){formatted}|(?!{is_formatted}){plain})"


_NOT_CODE = re.compile("|".join([r"#[^\r\n]*+", _string('"'), _string("'")]))
_whole_statements = ""
"""The last start of a text that was found to end between statements. The next change is often further down."""


def statements_around(before: str, after: str) -> Iterator[tuple[int, str, str]]:
    """Ever larger parts that hold all of the change: where each starts, and it before and after, as a module.

    If both versions of a part parse and `is_between_statements` at its start, the change can't have broken the file.
    """
    change = difference_of(before, after)
    for start, indent in _first_lines(before, change.start):
        following = re.compile(rf"\n[ \t]{{0,{len(indent)}}}(?!{_CLAUSE})[A-Za-z_@]").search(before, change.old_end)
        end = following.start() + 1 if following else len(before)
        old, new = before[start:end], after[start : end + len(after) - len(before)]
        if len(old) + len(new) > len(after) // 2 or _bears_on_the_rest(f"{old}\n{new}", before):
            return
        if not indent:
            yield start, old, new
        elif not re.search(r"\n[^ \t\r\n#]", old + new):
            # Whatever a class may hold, any other block may too.
            yield start, f"class _:\n{old}", f"class _:\n{new}"


def is_between_statements(text: str, line_start: int) -> bool:
    """Of a text that parses. False in a string, in brackets, on a continued line, and wherever that is in doubt."""
    global _whole_statements
    known = len(_whole_statements) if text.startswith(_whole_statements, 0, line_start) else 0
    code = _NOT_CODE.sub("", text[known:line_start])
    if "'" in code or '"' in code or code.endswith(("\\\n", "\\\r\n")):
        return False
    if sum(map(code.count, "([{")) != sum(map(code.count, ")]}")):
        return False
    _whole_statements = text[:line_start]
    return True


def _first_lines(text: str, change_start: int) -> Iterator[tuple[int, str]]:
    """Where a statement seems to begin, on the lines above the change, each indented less than the last."""
    start, depth = text.rfind("\n", 0, change_start) + 1, len(text)
    while start and depth:
        start = text.rfind("\n", 0, start - 1) + 1
        if (found := _FIRST_LINE.match(text, start)) and len(indent := found[1] or "") < depth:
            depth = len(indent)
            yield start, indent
    if depth:
        yield 0, ""


def _bears_on_the_rest(part: str, text: str) -> bool:
    """Whether it could make a statement elsewhere an error, or has lines that can't be told by looking for `\\n`."""
    if "__future__" in part or _ODD_LINE_START.search(part):
        return True
    declarations = [names for pattern in _DECLARATIONS for code in (text, part) for names in pattern.findall(code)]
    declared = set(_words(" ".join(declarations)))
    return bool(declared) and not declared.isdisjoint(_words(part))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)
