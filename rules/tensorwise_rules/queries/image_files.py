"""The call that read the image file on which a size rests."""

from __future__ import annotations

import ast

from tensorwise.base.assumptions import Assumptions, Basis
from tensorwise.base.results import Fix
from tensorwise.model.facts.images import ImagesRead
from tensorwise.model.facts.log import Facts
from tensorwise_rules import edits
from tensorwise_rules.queries.bindings import name_given, reads_of_value

OF_THE_FILE = {"filename", "format", "n_frames", "seek", "_getexif"}  # lost in a conversion


def read_of(assumptions: Assumptions, facts: Facts) -> ImagesRead | None:
    return read_naming({it.subject for it in assumptions if it.kind is Basis.FILE}, facts)


def read_naming(names: set[str], facts: Facts) -> ImagesRead | None:
    return next((read for read in facts.of(ImagesRead) if read.names & names), None)


def conversion(read: ImagesRead | None, channels: object) -> list[Fix]:
    """Makes the call give this many channels, whatever the file has."""
    if read is None or channels not in (1, 3) or not isinstance(read.where.site.node, ast.Call):
        return []
    site = read.where.site
    if read.reader == "PIL" and not isinstance(site.parent, ast.Attribute):
        name = name_given(site)
        uses = reads_of_value(name) if name else ()
        if not OF_THE_FILE.isdisjoint(getattr(it.parent, "attr", "") for it in uses):
            return []
        mode = "RGB" if channels == 3 else "L"
        return edits.suffix_fixes("Add `{}`", site, f'.convert("{mode}")')
    if read.reader == "torchvision":
        mode = '"RGB"' if channels == 3 else '"GRAY"'
        return edits.keyword_fixes("Read it with `{}`", site, "mode", mode, 1)
    return []
