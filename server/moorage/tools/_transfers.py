"""What move, copy and delete share."""

from pydantic import Field

from moorage.mounts.resource import ResolvedResource
from moorage.mounts.subtree import SubtreeItem
from moorage.tools._arguments import Arguments, Permanent
from moorage.tools.base import ToolContext


class Transfer(Arguments):
    source: str
    destination: str = Field(description="The new path; or a folder ending in /")
    overwrite: bool = Field(False, description="Replace files, merge folders")
    permanent: Permanent = False

    def ends(self, context: ToolContext, *, follow: bool) -> tuple[ResolvedResource, ResolvedResource]:
        """`follow`: whether a link stands for what it leads to."""
        sandbox = context.features.sandbox
        source = sandbox.resolve_resource(self.source, follow=follow)
        # `copy a/ b/` names two folders in the same way, and means that b is the copy.
        if self.destination.endswith("/") and source.name and not self.source.endswith("/"):
            folder = sandbox.resolve_resource(self.destination)
            return source, folder.child(source.name) if follow else folder.below(source.name)
        target = sandbox.resolve_resource(self.destination, follow=follow)
        if not follow and target.identity == source.identity:  # The name may be meant to change its letter case.
            target = target.parent().below(target.name)
        return source, target


def counted(items: list[SubtreeItem]) -> str:
    """How many files a folder held, as the end of a sentence."""
    files = sum(entry.kind != "directory" for _, entry in items)
    if items[0].entry.kind != "directory":
        return ""
    return " (1 file)" if files == 1 else f" ({files} files)"
