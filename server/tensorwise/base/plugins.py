"""Lets modules register what they offer as they are imported, so that no central list is needed."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Container, Iterable
from typing import TypeVar

T = TypeVar("T")


def for_each(variants: Iterable[T]) -> Callable[[Callable[[T], None]], None]:
    """Runs the function under it at once for each variant, to register that one."""

    def run_all(declare: Callable[[T], None]) -> None:
        for variant in variants:
            declare(variant)

    return run_all


def import_all(name: str, without: Container[str] = ()) -> None:
    """`name` is that of a module or a package, as are those in `without`."""
    for folder in getattr(importlib.import_module(name), "__path__", ()):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            stem, extension = os.path.splitext(entry.name)
            if not stem.startswith(("_", ".")) and (extension == ".py" or entry.is_dir()):
                if f"{name}.{stem}" not in without:
                    import_all(f"{name}.{stem}", without)
