"""A tree whose files have owners, ACLs, extended attributes and hard links, and a way to compare those."""

import os
import struct
from collections import defaultdict

import pytest

from tests.support.files import make_tree

needs_attributes = pytest.mark.skipif(not hasattr(os, "setxattr"), reason="Python sets attributes only on Linux")


def acl_for(user):
    """As Linux stores it: the owner, that user, the group, the mask and the others."""
    entries = [(1, 7, -1), (2, 5, user), (4, 0, -1), (16, 5, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def decorated_tree(top):
    make_tree(
        top, {"d/acl": "acl\n", "d/plain": "plain\n", "d/one": "pair\n", "d/shared": "shared\n", "d/alike": "pair\n"}
    )
    os.link(top / "d/one", top / "d/two")
    os.link(top / "d/shared", top / "outside")
    os.symlink("plain", top / "d/link")
    try:
        os.setxattr(top / "d/acl", "user.note", b"\0\xff")
        os.setxattr(top / "d/acl", "system.posix_acl_access", acl_for(4321))
        os.setxattr(top / "d", "system.posix_acl_default", acl_for(1234))  # Which `plain` must not come back with.
    except OSError:
        pytest.skip("this file system has no ACLs or extended attributes")
    if os.geteuid() == 0:
        for name in ("d/plain", "d/link"):
            os.lchown(top / name, 1234, 4321)
        (top / "d/plain").chmod(0o6755)
    return top


def metadata_below(top):
    """Of each path, and the groups of names that are one file."""
    found, names = {}, defaultdict(set)
    for path in top.rglob("*"):
        status, name = path.lstat(), str(path.relative_to(top))
        attributes = {} if path.is_symlink() else {key: os.getxattr(path, key) for key in os.listxattr(path)}
        found[name] = status.st_uid, status.st_gid, status.st_mode, attributes, path.is_file() and path.read_bytes()
        names[status.st_ino].add(name)
    return found, sorted(sorted(group) for group in names.values() if len(group) > 1)
