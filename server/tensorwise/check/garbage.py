"""Keeps Python's garbage collector out of an analysis, where it would take a fifth of the time."""

from __future__ import annotations

import atexit
import gc
import itertools
import sys
from functools import cache

ALLOCATIONS_PER_COLLECTION = 300_000  # more than most analyses make
CHECKS_PER_AGEING = 3
CHECKS_PER_FULL_COLLECTION = 25
GROWTH_PER_FULL_COLLECTION = 1.25  # if that comes sooner
ALLOCATIONS_BETWEEN_FILES = 600_000  # some 80 MB, which most batches never reach

_checks = itertools.count(1)
_blocks_in_use = 0  # after the last full collection


@cache
def collect_rarely() -> None:
    """Importing makes no garbage, so this comes first. Nor is any sought as the process ends."""
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION, 10, 10)
    atexit.register(gc.freeze)


@cache
def prepare_process() -> None:
    """Loads what lives for as long as the process does, and exempts it from collection."""
    collect_rarely()
    from tensorwise.check.worlds import load_models
    from tensorwise.ruling.api import all_rules

    load_models()
    all_rules()
    gc.freeze()


def tidy() -> None:
    """For a server to call once it has answered.

    The values kept for hovers outlive this and die with the next edit, so few may grow old.
    """
    global _blocks_in_use
    check = next(_checks)
    gc.collect(0 if check % CHECKS_PER_AGEING else 1)
    has_grown = sys.getallocatedblocks() > GROWTH_PER_FULL_COLLECTION * _blocks_in_use
    if has_grown or check % CHECKS_PER_FULL_COLLECTION == 0:
        gc.collect()
        _blocks_in_use = sys.getallocatedblocks()


def tidy_now_and_then() -> None:
    """For a batch to call before each file. All that an analysis made is garbage once it ends."""
    gc.set_threshold(4 * ALLOCATIONS_BETWEEN_FILES)
    young, *collected_since = gc.get_count()
    if young > ALLOCATIONS_BETWEEN_FILES or any(collected_since):
        gc.collect()
