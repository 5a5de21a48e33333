"""The configs, data and checkpoints that a program names: read as data, cached, and tracked."""

from __future__ import annotations

import io
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tensorwise.project import outside
from tensorwise.project.files import version_on_disk

T = TypeVar("T")

MAX_CACHED_READS = 2048  # most are the headers of images
MAX_LISTED = 200_000


class Listing(NamedTuple):
    """Names, sorted. A folder with more than MAX_LISTED of them cannot be listed."""

    files: tuple[str, ...]
    folders: tuple[str, ...]


class Inputs:
    """`fence`: the folders outside which nothing is read, if there are such."""

    def __init__(self, buffer: Callable[[Path], str | None], fence: Sequence[Path] | None) -> None:
        self._buffer = buffer
        self._fence = None if fence is None else [Path(outside.realpath(it)) for it in fence]
        self._cache: OrderedDict[Hashable, tuple[object, Callable[[], Any]]] = OrderedDict()
        self.consulted: set[Path] = set()  # by this analysis, also those that were not there

    def is_file(self, path: Path) -> bool:
        return self._may_read(path) and outside.isfile(path)

    def is_folder(self, path: Path) -> bool:
        return self._may_read(path) and outside.isdir(path)

    def read(self, path: Path, reader: Callable[..., T], *args: Hashable) -> T:
        """`reader(binary_file, *args)`, which must not be changed. Raises ValueError with why."""
        key, text = (path, reader, args), self._buffer(path)
        if not self.is_file(path):
            raise ValueError("is not a file that can be read")
        if text is not None:
            return self._cached(key, text, lambda: reader(io.BytesIO(text.encode()), *args))

        def from_disk() -> T:
            with outside.opened(path) as file:
                return reader(file, *args)

        return self._cached(key, version_on_disk(path), from_disk)

    def listing(self, folder: Path) -> Listing:
        """Raises ValueError with the reason."""
        if not self.is_folder(folder):
            raise ValueError("is not a folder that can be read")
        return self._cached(folder, version_on_disk(folder), lambda: _list(folder))

    def _may_read(self, path: Path) -> bool:
        self.consulted.add(path)
        if self._fence is None:
            return True
        try:
            return any(map(Path(outside.realpath(path)).is_relative_to, self._fence))
        except (OSError, ValueError):  # a name may hold a null, or be too long
            return False

    def _cached(self, key: Hashable, version: object, compute: Callable[[], T]) -> T:
        if key not in self._cache or self._cache[key][0] != version:
            try:
                self._cache[key] = version, outside.remember(_attempt, compute)
            except OSError as error:
                raise ValueError(f"cannot be read: {error.strerror}") from error
        self._cache.move_to_end(key)
        if len(self._cache) > MAX_CACHED_READS:
            self._cache.popitem(last=False)
        result: T
        result, failure = self._cache[key][1]()
        if failure is not None:
            raise ValueError(failure)
        return result


def _attempt(compute: Callable[[], object]) -> tuple[object, str | None]:
    try:
        return compute(), None
    except OSError:  # some are both
        raise
    except ValueError as error:
        return None, str(error)


def _list(folder: Path) -> Listing:
    entries = outside.entries(folder, "", MAX_LISTED + 1)
    if len(entries) > MAX_LISTED:
        raise ValueError(f"has more than {MAX_LISTED:,} entries")
    files = tuple(name for name, is_folder, _ in entries if not is_folder)
    return Listing(files, tuple(name for name, is_folder, _ in entries if is_folder))
