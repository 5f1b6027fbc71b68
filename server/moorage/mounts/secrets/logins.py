"""Whether a settings file (INI, properties, YAML, TOML, JSON or XML) spells out a password or a token.

Anyone may have written the file, so every repetition that could be tried from many starts has a bound.
"""

import re
from collections.abc import Iterator

_NAME_END = (
    r"(?:password|passwd|passphrase|token|secret|authident|smtppass|(?-i:Pass)|(?<![a-z])(?:pass|pwd|auth)"
    r"|(?:api|access|secret|private|account|master|encryption|client)[-_.]?key(?:[-_]data|_base)?)"
)
_VALUE = r"""(?P<value>"[^"\n]{0,200}|'[^'\n]{0,200}|[^\n]{0,200})"""
_TAGGED_VALUE = r"\s*(?:<!\[cdata\[)?(?P<value>[^<]{0,200})"
_SETTINGS = (
    # A bare colon needs a space after it: `@auth:registry` and `refs/heads/token:refs/x` set no secret.
    rf"""{_NAME_END}(?:["']?[ \t]*=|["'][ \t]*:|[ \t]*:[ \t]|"?[ \t]+(?="))[ \t]*{_VALUE}""",
    rf"^[\w.-]{{0,80}}(?:password|token):(?!\w+=){_VALUE}",  # Java's properties need none.
    rf"<[\w.-]{{0,80}}{_NAME_END}(?: [^<>/]{{0,80}})?>{_TAGGED_VALUE}",
    rf"(?:token|authorization)</name>\s*<value>(?:bearer |basic )?{_TAGGED_VALUE}",  # Maven's HTTP headers.
    rf"""(?:password|apikey)["']\s+value\s*=\s*{_VALUE}""",  # NuGet's, in either order.
    r"""value\s*=\s*(?P<value>"[^"\n]{0,200})"\s+key\s*=\s*"\w{0,20}password""",
    rf"<apikeys>\s*<add [^<>]{{0,300}}value\s*=\s*{_VALUE}",
    rf"""(?:authorization|cookie)["']?[ \t]*[:=][ \t]*["']?(?:(?:bearer|basic|token)[ \t]+)?{_VALUE}""",
    rf"^bundle_\w{{1,80}}__(?:com|org|net|io|dev)\w{{0,80}}:[ \t]*{_VALUE}",  # Bundler names a login by its host.
)
_URL_LOGIN = re.compile(r"://(?P<user>[^\s/:\"'<>]{0,500}?)(?::(?P<password>[^\s/\"'<>]{0,4000}))?@(?![^\s/\"']*@)")
_KNOWN_TOKEN = re.compile(
    r"\b(?:(?:gh[pousr]_|github_pat_|glpat-|pypi-AgE|xox[abps]-|sk-ant-|sk-proj-|sk_live_|AIza)[\w-]{20,}"
    r"|npm_[A-Za-z0-9]{36}|A[KS]IA[A-Z0-9]{16}\b)"
)
_TOKEN_LIKE = re.compile(r"(?=.*\d)[\w=]{24,}|(?:gh[pousr]_|github_pat_|glpat-).+")
_COMMENT = re.compile(r"^[ \t]*[#;].*|<!--(?s:.*?)(?:-->|\Z)", re.MULTILINE)
_NOT_LITERAL = re.compile(
    r"|true|false|null|none|nil|yes|no|on|off|read|write|[01~]"  # Switches.
    r"|\d+(?:\.\d+){2}(?:[-.]\w+)?"  # Versions, as of the library jsonwebtoken.
    r"|.*(?:\$[{(]|\{\{|#\{|<%).*|\$(?:(?-i:[A-Z_][A-Z\d_]*)|[a-z_]+)(?:[; ].*)?|%\w+%"  # Variables.
    r"|@[\w.]+@|__\w+__|`.*|env[(:].*|op://.*|enc\[.*|!\w+ .*"  # What another program fills in or decrypts.
    r"|(?:~|\.\.?)/.*|/[\w./-]+\.\w{2,4}|(?-i:(?:/[a-z._-]+){2,})"  # Files.
    r"|[{\[](?:[\s\"}\]].*)?|#\s.*"  # Nested settings, and comments.
    r"|<.*>|[x*.]+|(?:your|insert|replace)[-_ ]\D*|\D*goes[-_ ]here|change[-_]?me|todo|placeholder",  # To be filled in.
    re.IGNORECASE,
)
_PROSE = re.compile(r".*(?:[^!-~]|\\u).*|(?i:password|token|secret)\W?|[A-Z][a-z]+(?:-[A-Za-z][a-z]+)?[:.!?]?")
_GIT_SECTION = re.compile(
    r"^[ \t]*\[(?:core|remote|branch|submodule|http|url|credential|user|lfs|github|sendemail)\b",
    re.IGNORECASE | re.MULTILINE,
)
_NAMES_ITS_SECRETS = re.compile(r"^kind: *(?:External|Sealed)Secret\b", re.MULTILINE)
# Where letters and digits, or small letters and capitals, meet. Names have few such places, and random text has many.
_CHANGE = re.compile(r"(?<=[A-Za-z])\d|(?<=\d)[A-Za-z]|(?<=[a-z])[A-Z]|(?<=[A-Z]{2})[a-z]")
_MOST_CHANGES_IN_A_NAME = 3
_BOMS = b"\xef\xbb\xbf\xff\xfe"


def as_text(data: bytes) -> str:
    """What matters here is ASCII, which reads the same in UTF-8, UTF-16 and UTF-32 once the NULs are gone."""
    return data.replace(b"\0", b"").lstrip(_BOMS).replace(b"\r", b"\n").decode("latin-1")


def is_literal(value: str) -> bool:
    """Whether a value is the credential itself, and not empty, a variable or a blank to fill in."""
    return _NOT_LITERAL.fullmatch(value.strip()) is None


def looks_random(word: str) -> bool:
    return len(_CHANGE.findall(word)) > _MOST_CHANGES_IN_A_NAME


def has_login(data: bytes) -> bool:
    return any(_credentials(as_text(data)))


def has_login_that_is_no_label(data: bytes) -> bool:
    """For names such as `auth.json`, which translations (`"password": "Password"`) and manifests have too."""
    text = as_text(data)
    return not _NAMES_ITS_SECRETS.search(text) and not all(map(_PROSE.fullmatch, _credentials(text)))


def has_url_login(data: bytes) -> bool:
    return any(_in_urls(as_text(data)))


def url_passwords(data: bytes) -> set[bytes]:
    """A token that stands in the place of the user's name counts too."""
    secrets = set()
    for login in filter(None, map(_URL_LOGIN.match, _in_urls(as_text(data)))):
        if is_literal(login["password"] or ""):
            secrets.add(login["password"])
        if _TOKEN_LIKE.fullmatch(login["user"]):
            secrets.add(login["user"])
    return {secret.encode("latin-1") for secret in secrets}


def is_git_config_with_login(data: bytes) -> bool:
    return _GIT_SECTION.search(as_text(data)) is not None and has_login(data)


def without_logins(data: bytes) -> bytes:
    """A git config or an `.npmrc` whose URLs have no login, less each other line that holds a credential."""
    text = _URL_LOGIN.sub(lambda url: "://" if any(_in_urls(url[0])) else url[0], data.decode("latin-1"))
    lines = re.split(r"(?<=\n)(?<!\\\n)(?<!\\\r\n)", text)  # A backslash continues a line.
    kept = "".join(line for line in lines if not has_login(line.encode("latin-1"))).encode("latin-1")
    return b"" if b"\0" in kept or has_login(kept) else kept


def _credentials(text: str) -> Iterator[str]:
    yield from _in_urls(text)
    yield from _KNOWN_TOKEN.findall(text)
    yield from _in_settings(_COMMENT.sub("", text))
    # A comment may hold an old token, but more often holds advice or an example.
    for value in _in_settings("\n".join(_COMMENT.findall(text))):
        if len(value) >= 8 and " " not in value and any(map(str.isdigit, value)):
            yield value


def _in_settings(text: str) -> Iterator[str]:
    for pattern in _SETTINGS:
        for found in re.finditer(pattern, text, re.IGNORECASE | re.MULTILINE):
            value = found["value"]
            value = value[1:] if value.startswith(("'", '"')) else re.split(r" [#;]|[,;]\s*$", value)[0]
            if is_literal(value):
                yield value.strip()


def _in_urls(text: str) -> Iterator[str]:
    for url in _URL_LOGIN.finditer(text):
        if is_literal(url["password"] or "") or _TOKEN_LIKE.fullmatch(url["user"]):
            yield url[0]
