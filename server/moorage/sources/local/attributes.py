"""A file's access rules and extended attributes, on each system. What this user may not read or set is passed over."""

import os
import sys
from contextlib import suppress
from typing import NamedTuple


class OpenFile(NamedTuple):
    descriptor: int
    path: str
    """Used only on Windows, where it is absolute."""


if sys.platform == "win32":
    import ctypes

    _ACCESS_LIST = 4
    _MOST_BYTES = 1 << 17  # An access list has at most 64 KB.
    _RULES = "security descriptor"
    _security = ctypes.WinDLL("advapi32")

    def read_all(file: OpenFile) -> dict[str, bytes]:
        rules, size = ctypes.create_string_buffer(_MOST_BYTES), ctypes.c_ulong()
        if not _security.GetFileSecurityW(file.path, _ACCESS_LIST, rules, _MOST_BYTES, ctypes.byref(size)):
            return {}
        return {_RULES: ctypes.string_at(rules, _security.GetSecurityDescriptorLength(rules))}

    def replace_all(file: OpenFile, values: dict[str, bytes]) -> None:
        if _RULES in values:
            _security.SetFileSecurityW(file.path, _ACCESS_LIST, values[_RULES])

    def copy_attributes(old: OpenFile, new: OpenFile) -> None:
        replace_all(new, read_all(old))

elif sys.platform == "darwin":
    import ctypes

    _ACL_AND_XATTRS, _EXTENDED_ACL = 1 | 4, 0x100
    _MOST_BYTES = 1 << 16  # As on Linux. A resource fork can be of any size.
    _RULES = "com.apple.system.Security"  # The system's own name for the ACL, which it never lists.
    _system = ctypes.CDLL(None)
    _system.flistxattr.restype = _system.fgetxattr.restype = ctypes.c_ssize_t
    _system.acl_get_fd_np.restype = _system.acl_init.restype = ctypes.c_void_p
    _system.acl_to_text.restype = _system.acl_from_text.restype = ctypes.c_void_p

    def _names(file: OpenFile) -> list[bytes]:
        size = _system.flistxattr(file.descriptor, None, ctypes.c_size_t(0), 0)
        if size <= 0:
            return []
        names = ctypes.create_string_buffer(size)
        size = _system.flistxattr(file.descriptor, names, ctypes.c_size_t(size), 0)
        return names.raw[: max(size, 0)].split(b"\0")[:-1]

    def read_all(file: OpenFile) -> dict[str, bytes]:
        values = {}
        for name in _names(file):
            size = _system.fgetxattr(file.descriptor, name, None, ctypes.c_size_t(0), 0, 0)
            if 0 <= size <= _MOST_BYTES:
                value = ctypes.create_string_buffer(size)
                if _system.fgetxattr(file.descriptor, name, value, ctypes.c_size_t(size), 0, 0) == size:
                    values[os.fsdecode(name)] = value.raw
        if rules := ctypes.c_void_p(_system.acl_get_fd_np(file.descriptor, _EXTENDED_ACL)):
            if text := ctypes.c_void_p(_system.acl_to_text(rules, None)):
                values[_RULES] = ctypes.string_at(text)
                _system.acl_free(text)
            _system.acl_free(rules)
        return values

    def replace_all(file: OpenFile, values: dict[str, bytes]) -> None:
        present = read_all(file)
        for name in present.keys() - {*values, _RULES}:
            _system.fremovexattr(file.descriptor, os.fsencode(name), 0)
        for name in values.keys() - {_RULES}:
            _system.fsetxattr(
                file.descriptor, os.fsencode(name), values[name], ctypes.c_size_t(len(values[name])), 0, 0
            )
        if (text := values.get(_RULES)) != present.get(_RULES):
            rules = ctypes.c_void_p(_system.acl_from_text(text) if text else _system.acl_init(0))
            if rules:
                _system.acl_set_fd_np(file.descriptor, rules, _EXTENDED_ACL)
                _system.acl_free(rules)

    def copy_attributes(old: OpenFile, new: OpenFile) -> None:
        _system.fcopyfile(old.descriptor, new.descriptor, None, _ACL_AND_XATTRS)

else:

    def read_all(file: OpenFile) -> dict[str, bytes]:
        values = {}
        if hasattr(os, "listxattr"):
            with suppress(OSError):
                for name in os.listxattr(file.descriptor):  # They hold the ACL.
                    values[name] = os.getxattr(file.descriptor, name)
        return values

    def replace_all(file: OpenFile, values: dict[str, bytes]) -> None:
        for name in read_all(file).keys() - values.keys():  # Such as the ACL that a folder gives its new files.
            with suppress(OSError):
                os.removexattr(file.descriptor, name)
        for name in sorted(values, reverse=True):  # `user.*` first, since the ACL may take away the right to write.
            with suppress(OSError):
                os.setxattr(file.descriptor, name, values[name])

    def copy_attributes(old: OpenFile, new: OpenFile) -> None:
        replace_all(new, read_all(old))
