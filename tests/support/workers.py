"""Having a search of a small tree done by worker processes, as that of a large one is."""

from itertools import islice

from moorage.search.scan import Scan


def search_in_workers(monkeypatch):
    monkeypatch.setattr(Scan, "_until", lambda self, files, is_enough: islice(files, 1))
