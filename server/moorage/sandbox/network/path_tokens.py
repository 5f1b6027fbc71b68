"""Some package indexes take their token as a part of the URL's path, as in `https://pypi.fury.io/TOKEN/team/`.

Only its look tells such a token from a name, so it is hidden only while commands can't reach that host anyway.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from moorage.errors import InvalidInput
from moorage.mounts.secrets.logins import looks_random
from moorage.sandbox.network.hosts import Destination

_HIDDEN = "hidden-until-moorage-allow-host"
_URL = re.compile(r"""(?P<scheme>https?)://(?P<authority>[^\s/]+)(?P<path>/[^\s,|"'<>]*)""", re.IGNORECASE)
_LONG_SEGMENT = re.compile(r"(?<=/)[\w=.~%+-]{16,}")


def without_path_tokens(text: str, is_granted: Callable[[Destination], bool]) -> str:
    def hide_if_random(segment: re.Match[str]) -> str:
        return _HIDDEN if looks_random(segment[0]) else segment[0]

    def hide_in(url: re.Match[str]) -> str:
        with suppress(InvalidInput):
            if is_granted(Destination.parse(url["authority"], 80 if url["scheme"].lower() == "http" else 443)):
                return url[0]
        return url[0].removesuffix(url["path"]) + _LONG_SEGMENT.sub(hide_if_random, url["path"])

    return _URL.sub(hide_in, text)
