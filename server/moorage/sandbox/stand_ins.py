"""What a command reads in place of a secret, and which of a secret's values must not show in output."""

import os
import re
from collections.abc import Iterator

from moorage.matching.folding import fold
from moorage.mounts.secrets.keys import has_private_key
from moorage.mounts.secrets.logins import without_logins
from moorage.paths import name_of

NOTICE = b"# Moorage hides this file from commands: it may hold secrets. The user can run `moorage allow secret`.\n"
_IS_ENVIRONMENT = re.compile(r"\.env.*|.*\.env(?:\..*)?|env\..*|\.dev\.vars.*|\.secrets|\.flaskenv|\.renviron")
# Programs need the other settings in these, and each of their credentials has a line to itself.
_IS_TOOL_SETTINGS = re.compile(
    r"\.?npmrc|\.yarnrc.*|\.?bunfig\.toml|pip\.(?:conf|ini)|uv\.toml|\.condarc|\.gemrc|gradle\.properties|settings\.xml"
    r"|nuget\.config|\.gitmodules|\.gitconfig.*|\.lfsconfig"
)
_HAS_TOOL_SETTINGS = ("/.bundle/config", "/.cargo/config", "/.cargo/config.toml")
_EMPTY_DOCUMENTS = {".json": b"{}\n", ".tfstate": b"{}\n", ".xml": b"<settings/>\n", ".config": b"<configuration/>\n"}
_VALUE = r"""(?P<value>"(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`|[^\n]*)"""
_VARIABLE = re.compile(rf"^[ \t]*(?:export[ \t]+)?(?P<name>[A-Za-z_][\w.-]{{0,79}})[ \t]*=[ \t]*{_VALUE}", re.M | re.S)
_SETTING = re.compile(rf"""(?P<name>[A-Za-z_][\w.-]{{0,79}})["']?[ \t]*(?:=|:(?!/))[ \t]*(?![{{\[]){_VALUE}""")
_TAGGED = re.compile(r"<(?P<name>[\w.-]{1,80})>(?P<value>[^<]+)</")
_ARMOURED = re.compile(r"-----BEGIN .*?(?:-----END [^\n]*|\Z)", re.DOTALL)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_SOUNDS_SECRET = re.compile(r"pass|pwd|secret|token|key|auth|pin", re.IGNORECASE)
_EVERYDAY = re.compile(r"true|false|null|none|localhost|127\.0\.0\.1|0\.0\.0\.0|development|production|staging", re.I)


def stand_in(path: str, data: bytes, *, is_git_config: bool) -> bytes:
    """Harmless content that the programs which read such a file accept."""
    name = fold(name_of(path))
    if _IS_ENVIRONMENT.fullmatch(name):
        names = dict.fromkeys(name for name, _ in _variables(_ARMOURED.sub("", _text(data))))
        return NOTICE + "".join(f"# {name}\n" for name in names).encode()
    has_settings = is_git_config or _IS_TOOL_SETTINGS.fullmatch(name) or fold(path).endswith(_HAS_TOOL_SETTINGS)
    if has_settings and not has_private_key(data) and (rest := without_logins(data)) not in (b"", data):
        return rest
    return _EMPTY_DOCUMENTS.get(os.path.splitext(name)[1], NOTICE)


def keys_named_in(content: bytes) -> set[str]:
    """The names of the variables that a stand-in lists."""
    return set(content.removeprefix(NOTICE).decode().replace("# ", "").split()) if content.startswith(NOTICE) else set()


def secret_values(path: str, data: bytes) -> dict[str, str]:
    """The name for each value that is telling."""
    text, file_name = _text(data), name_of(path)
    if _IS_ENVIRONMENT.fullmatch(fold(file_name)):
        named = list(_variables(text))
    else:
        rest = _ARMOURED.sub("", text)
        named = [(found["name"], found["value"]) for form in (_SETTING, _TAGGED) for found in form.finditer(text)]
        named += [(file_name, block) for block in _ARMOURED.findall(text)]
        named += [("password", word) for word in re.findall(r"\bpassword[ \t]+([^\s=]\S*)", rest)]  # As in .netrc.
        if not named or len(rest.split()) == 1:
            named.append((file_name, text))
    values: dict[str, str] = {}
    for name, written in named:
        for form in _forms(written.strip()):
            if is_telling(name, form):
                values.setdefault(form, name)
    return values


def is_telling(name: str, value: str) -> bool:
    """Hiding a short or everyday value, such as `true` or a port, would garble all output."""
    least = 4 if _SOUNDS_SECRET.search(name) else 6
    return len(value) >= least and not _EVERYDAY.fullmatch(value)


def _text(data: bytes) -> str:
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return data.decode(encoding, "replace").replace("\r\n", "\n")


def _variables(text: str) -> Iterator[tuple[str, str]]:
    for found in _VARIABLE.finditer(text):
        # The last line of a value in base64 looks like a name with nothing but padding after it.
        if found["value"].strip("= ") or (found["name"].isupper() and not found["value"]):
            yield found["name"], found["value"]


def _forms(written: str) -> Iterator[str]:
    """A value as the file spells it and as programs read it, each of its lines, and the password in a URL."""
    is_quoted = len(written) > 1 and written[0] in "\"'`" and written[-1] == written[0]
    spelled = written[1:-1] if is_quoted else re.split(r"\s+#", written)[0]
    unescaped = re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], spelled)
    for form in (spelled, unescaped):
        yield form
        yield from (line.strip() for line in form.split("\n"))
    yield from _URL_PASSWORD.findall(spelled)
