"""Files that may be deleted at any time. They are kept outside the project.

A check that has nothing to do imports this, so `pathlib` is imported only by what needs it.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from hashlib import blake2b

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

_BLOCK = 4096  # the least that a file takes


def cache_folder() -> str:
    if chosen := os.environ.get("TENSORWISE_CACHE_DIR"):
        return os.path.abspath(chosen)
    if (home := os.path.expanduser("~")) == "~":
        home = os.devnull  # under which nothing can be written
    if sys.platform == "win32":
        local = os.environ.get("LOCALAPPDATA") or os.path.join(home, "AppData", "Local")
        return os.path.join(local, "tensorwise", "Cache")
    usual = os.path.join(home, "Library/Caches" if sys.platform == "darwin" else ".cache")
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(chosen if os.path.isabs(chosen) else usual, "tensorwise")


class Store:
    """JSON under a key. What cannot be written is lost, and what is damaged is absent."""

    def __init__(self, name: str, most_bytes: int) -> None:
        self._name = name
        self.most_bytes = most_bytes  # beyond this, the oldest entries go

    @property
    def folder(self) -> Path:
        from pathlib import Path

        return Path(cache_folder(), self._name)

    def path(self, key: str) -> Path:
        return self.folder / self._file(key)

    def _file(self, key: str) -> str:
        return os.path.join(cache_folder(), self._name, f"{digest(os.fsencode(key))}.entry")

    def get(self, key: str) -> Any:
        return read_entry(self._file(key))

    def put(self, key: str, value: object) -> bool:
        is_written = self.write(key, value)
        self.tidy()
        return is_written and os.path.exists(self._file(key))

    def write(self, key: str, value: object) -> bool:
        """For many entries, after which the caller must `tidy`."""
        data, file = json.dumps(value, separators=(",", ":")).encode(), self._file(key)
        draft = f"{file}.{os.urandom(8).hex()}"
        try:
            os.makedirs(os.path.dirname(file), mode=0o700, exist_ok=True)
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as out:
                out.write(digest(data).encode() + b"\n" + data)
            os.replace(draft, file)
        except OSError:
            with suppress(OSError):
                os.unlink(draft)
            return False
        return True

    def entries(self) -> list[Path]:
        return list(self.folder.glob("*.entry"))

    def tidy(self) -> None:
        """Drafts count, as a process that is killed leaves one. Another may be tidying too."""
        files, total = [], 0
        with suppress(OSError), os.scandir(self.folder) as scan:
            for entry in scan:
                with suppress(OSError):
                    if ".entry" in entry.name:
                        files.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
        for _, size, path in sorted(files, reverse=True):
            total += max(size, _BLOCK)
            if total > self.most_bytes:
                with suppress(OSError):
                    os.unlink(path)


def read_entry(path: Path | str) -> Any:
    """None if it is absent or damaged, or if another user wrote it."""
    try:
        with open(path, "rb") as file:
            if sys.platform != "win32" and os.fstat(file.fileno()).st_uid != os.geteuid():
                return None
            written, _, data = file.read().partition(b"\n")
        return json.loads(data) if written == digest(data).encode() else None
    except (OSError, ValueError):
        return None


def digest(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()


def text_digest(text: str) -> str:
    return digest(text.encode(errors="surrogatepass"))
