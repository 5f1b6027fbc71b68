"""Taking many matches of a pattern in one call of the engine, for a search that only wants to know their lines."""

from moorage.search.rendering import render
from moorage.search.syntax import Assertion, Choice, Class, Node, Repeat, Sequence, leaves

_LARGEST_SIZE = 1000
_MOST_ASSERTIONS = 4  # Those at the end of one match and the start of the next add up, and there is a limit to them.


def matches_in_a_row(tree: Node, *, reads_bytes: bool) -> Node:
    """It matches what `tree` does, and goes on through each next match that starts in the line where the last ended.

    `tree` itself is given back if it is large, or if a match can be empty, since a repeat stops at an empty match.
    """
    assertions = sum(isinstance(leaf, Assertion) for leaf in leaves(tree))
    if _can_be_empty(tree) or assertions > _MOST_ASSERTIONS or render(tree, lambda _: "").size > _LARGEST_SIZE:
        return tree
    gap = Repeat(Class(r"[^\n]", unicode=not reads_bytes), 0, None, lazy=True)
    return Sequence((tree, Repeat(Sequence((gap, tree)), 0, None, lazy=False)))


def _can_be_empty(node: Node) -> bool:
    match node:
        case Sequence(nodes):
            return all(map(_can_be_empty, nodes))
        case Choice(nodes):
            return any(map(_can_be_empty, nodes))
        case Repeat(inner, least):
            return not least or _can_be_empty(inner)
    return isinstance(node, Assertion)
