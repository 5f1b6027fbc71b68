"""Private copies of folders, which commands get in place of the real ones, and which are kept in step with them.

git replaces a file by renaming another over it, which a mount on that one file would forbid. In a copy of the folder
it works as ever, and nothing reaches the host before the judge has seen it.
"""
