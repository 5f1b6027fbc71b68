"""Notes for what the sandbox has refused. Each names the path, the rule, and what the user can do."""

import os
import re
import shlex
from collections.abc import Iterator

from moorage.paths import is_inside, parent_of
from moorage.sandbox.plan import SandboxPlan
from moorage.sandbox.profile import Access, Layer, Profile
from moorage.sandbox.protected_paths import Hidden, Rule
from moorage.sandbox.review.arrangement import Arrangement

_REFUSED = re.compile(
    r"read-only file system|resource busy|permission denied|cross-device link|is hidden by Moorage", re.IGNORECASE
)
_WORD = re.compile(r"""['"‘`]([^'"’`]+)['"’`]|([^\s:'"‘’`]+)""")
_MOST_LINES = 20
_MOST_NOTES = 3
_OUTSIDE = (
    "lies outside the roots, where commands can't write. Use /tmp, or ask the user "
    "to run `moorage allow write` for its folder or to list that in shell.writable"
)
_OTHER_FILE_SYSTEM = (
    "is or holds something protected, so commands see it as another file system, which `git mv` can't cross. "
    "`mv OLD NEW && git add -A OLD NEW` does the same. Check git status first, as some files may have moved"
)


def refusals(output: str, plan: SandboxPlan, arrangement: Arrangement, profile: Profile) -> list[str]:
    lines = [line[:2000] for line in output.split("\n") if _REFUSED.search(line)][-_MOST_LINES:]
    layers = {layer.path: layer for layer in profile.layers}
    notes = {}
    for line in lines:
        for path in _paths_in(line, profile.folder, layers):
            if (layer := _layer_over(path, layers)) and (reason := _reason(layer, path, plan, arrangement)):
                if layer.access is Access.WRITE and "cross-device link" in line:
                    reason = _OTHER_FILE_SYSTEM
                notes[layer.path] = f"{plan.shown(layer.path)} {reason}"
                break
        else:
            outside = [path for path in _paths_in(line, profile.folder, {}) if not is_inside(path, plan.root_folders)]
            if outside and "read-only" in line.lower():
                notes[outside[-1]] = f"{outside[-1]} {_OUTSIDE}"
    return list(notes.values())[:_MOST_NOTES]


def _paths_in(line: str, start: str, layers: dict[str, Layer]) -> Iterator[str]:
    """What the words of a line may name: from the folder where commands start, or else as the end of a layer's path."""
    words = [quoted or bare for quoted, bare in _WORD.findall(line)] + line.split(": ")
    yield from (os.path.normpath(os.path.join(start, word)) for word in words)
    for word in words:
        names = re.sub(r"^(?:\.\.?/)*", "", word).split("/")
        ends = tuple("/" + "/".join(names[:count]) for count in range(1, len(names) + 1))
        yield from (path for path, layer in layers.items() if path.endswith(ends) and not layer.system)


def _layer_over(path: str, layers: dict[str, Layer]) -> Layer | None:
    while path and path not in layers:
        path = parent_of(path)
    return layers.get(path)


def _reason(layer: Layer, path: str, plan: SandboxPlan, arrangement: Arrangement) -> str | None:
    """Completes a sentence that begins with the layer's path. None if that layer refuses nothing there."""
    if layer.system or not is_inside(layer.path, plan.root_folders):
        return None
    if layer.path in arrangement.held_but_tracked:
        return (
            "has a change that git has recorded and that was held back, so it can't be replaced. The user can run "
            "`moorage accept`, or you can take the change out of the index, as with `git reset`"
        )
    if layer.path in plan.private_paths():
        return "is Moorage's own, and no command can reach it. Use @session/tmp for your files"
    protection = plan.placed[layer.path].protection if layer.path in plan.placed else None
    if protection and protection.hidden is Hidden.DENIED:
        return "is denied by policy.deny. Ask the user if you need it"
    if protection and protection.hidden is Hidden.CLOSED:
        return "is closed to commands, being a socket or a folder that can't be searched for secrets. Ask the user"
    if protection and protection.is_usable:
        return "is a secret that policy.use lets commands read, but not change or commit. Ask the user to do that"
    if protection and layer.path in arrangement.as_tracked and protection.kind == "file":
        return (
            "is a secret with an uncommitted edit of the user's, which is hidden and can't be replaced. The command "
            "may be partly done: check git status, and ask the user to stash the edit or to list it in policy.allow"
        )
    if protection and protection.hidden:
        pattern = shlex.quote(plan.shown(layer.path))
        return (
            "may hold secrets, so commands can't read, change, remove or commit what it really holds. To let them "
            f"read it, the user can run `moorage allow secret {pattern}` or list it in policy.use. If they must "
            "replace it, the user can list it in policy.allow"
        )
    if layer.access is Access.WRITE:
        if path != layer.path or layer.path in plan.root_folders:
            return None
        return (
            "is or holds something protected, such as git's folder or an editor's settings, so the folder can't be "
            "removed or renamed. The command may be partly done: check, and ask the user for the rest"
        )
    if protection and protection.rule is Rule.RUNS_CODE:
        return (
            "is read-only here, since other programs run what it holds. If this is a job, try a foreground command. "
            "Otherwise ask the user to change it, or to list it in policy.allow"
        )
    if layer.path in plan.root_folders:
        return "is a read-only root. Write elsewhere, or ask the user to make it writeable"
    return "is read-only by policy.read_only. Ask the user to make this change" if protection else None
