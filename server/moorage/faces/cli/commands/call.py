"""Run one tool in the current folder and print its result.

  moorage call read path=README.md limit=20
  moorage call grep 'pattern=def \\w+' path=@docs --mount docs=~/docs
  moorage call edit 'edits=[{"path": "a.txt", "old_string": "x", "new_string": "y"}]'

Values are taken as typed. A refusal goes to stderr, with exit status 1.
"""

import os
from argparse import ArgumentParser, Namespace

from moorage.errors import InvalidInput


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tool", metavar="TOOL", help="such as read, write, edit, glob, grep or ls")
    parser.add_argument("arguments", nargs="*", default=[], metavar="KEY=VALUE", help="the tool's arguments")


def run(args: Namespace) -> int:
    from moorage.faces.cli.setup import open_harness, workspace_session

    arguments: dict[str, str] = {}
    for word in args.arguments:
        key, equals, value = word.partition("=")
        if not equals or key in arguments:
            raise InvalidInput(f"Give each argument once, as KEY=VALUE (such as path=a.txt), not as {word!r}.")
        arguments[key] = value
    if args.shell != "unsandboxed":  # There, commands would inherit it.
        os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # Looking for them reads a file of every installed package.
    with open_harness(args) as harness:
        result = workspace_session(harness, args).call(args.tool, **arguments)
    print(result.text, *(f"note: an image ({kind}, {len(data)} bytes)" for data, kind in result.images), sep="\n")
    return 0
