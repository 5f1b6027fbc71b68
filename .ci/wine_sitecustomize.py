"""Makes imports cheaper under Wine. `.ci/windows` installs it as that Python's `sitecustomize`.

An import calls `stat` about six times, and under Wine each takes a dozen requests to Wine's server. What is installed
doesn't change during a run, so one listing of each folder can answer in their place.
"""

import os
import sys
from functools import cache
from importlib import machinery
from importlib.util import spec_from_file_location

_LOADERS = [
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
]


@cache
def _entries_by_module(folder):
    found = {}
    for entry in os.scandir(folder):
        if entry.is_dir() or entry.name.endswith((".py", ".pyd")):
            found.setdefault(entry.name.partition(".")[0], []).append(entry)
    return found


class _ListedLoader(machinery.SourceFileLoader):
    def __init__(self, name, entry):
        super().__init__(name, entry.path)
        self._stats = {"mtime": entry.stat().st_mtime, "size": entry.stat().st_size}

    def path_stats(self, path):
        return self._stats

    def get_data(self, path):
        descriptor = os.open(path, os.O_RDONLY | os.O_BINARY)  # `open` would call `stat` twice.
        try:
            return b"".join(iter(lambda: os.read(descriptor, 1 << 16), b""))
        finally:
            os.close(descriptor)


class _ListedFinder(machinery.FileFinder):
    def find_spec(self, name, target=None):
        module = name.rpartition(".")[2]
        entries = _entries_by_module(self.path).get(module)
        if not entries:
            return None
        if [entry.name for entry in entries] == [module]:
            module, entries = "__init__", _entries_by_module(entries[0].path).get("__init__", [])
        if [entry.name for entry in entries] == [f"{module}.py"]:
            return spec_from_file_location(name, entries[0].path, loader=_ListedLoader(name, entries[0]))
        return super().find_spec(name, target)


def _finder_for(folder):
    if not folder.startswith(sys.prefix + os.sep) or not os.path.isdir(folder):
        raise ImportError("This is not a folder of the installation.")
    return _ListedFinder(folder, *_LOADERS)


sys.path_hooks.insert(0, _finder_for)
sys.path_importer_cache.clear()
