"""From a file to the program in it. A function that fails raises ValueError with the reason."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from tensorwise.project import outside
from tensorwise.syntax.cells import SUFFIX, is_notebook
from tensorwise.syntax.encoding import decode

if TYPE_CHECKING:
    from tensorwise.syntax.notebooks import Notebook

MAX_FILE_BYTES = 4_000_000
MAX_NOTEBOOK_BYTES = 200_000_000  # nearly all of it is outputs
_NOTEBOOK_START = re.compile(rb'\s*\{\s*"(?:cells|metadata|nbformat)"')


def read_bytes(path: Path) -> bytes:
    """At most one byte more than the file may have."""
    try:
        return outside.read(path, _limit(path) + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from error


def read_or_nothing(path: Path) -> bytes:
    try:
        return outside.read(path)
    except OSError:
        return b""


def version_on_disk(path: Path) -> object:
    """Equal for as long as the file, or the names in the folder, are the same."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def program_text(path: Path, data: bytes) -> str:
    if len(data) > _limit(path):
        raise ValueError(f"is larger than {_limit(path) // 1_000_000} MB")
    if not is_notebook(path):
        if _NOTEBOOK_START.match(data) and b'"nbformat"' in data:  # it would parse, as a dict
            raise ValueError(f"is a notebook, but has no name that ends in {SUFFIX}")
        return decode(data)[0]
    source = notebook_in(data).source
    if len(source) > MAX_FILE_BYTES:
        raise ValueError(f"has more than {MAX_FILE_BYTES // 1_000_000} MB of code")
    return source


def notebook_in(data: bytes) -> Notebook:
    from tensorwise.syntax.notebooks import Notebook  # most runs meet none

    return Notebook.parse(decode(data)[0])


def _limit(path: Path) -> int:
    return MAX_NOTEBOOK_BYTES if is_notebook(path) else MAX_FILE_BYTES
