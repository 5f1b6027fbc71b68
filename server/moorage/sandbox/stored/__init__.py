"""Secrets and denied files that are stored within other files: in git's history, and in archives.

They can't be taken out of those without breaking git, or making it record something else. So programs get the real
bytes, and their text is replaced in what the model is shown.
"""
