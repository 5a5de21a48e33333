"""What a program's files do with the graphs in a container. It errs towards a backward pass."""

from __future__ import annotations

import ast

from tensorwise.syntax.flow import Fate, Flow, Use
from tensorwise.syntax.graphs import drops_graph
from tensorwise.syntax.imports import dotted_name
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.walking import last_name

_ADDING = frozenset("append appendleft add extend insert clear".split())
_READING = frozenset("copy get items keys pop setdefault update values".split())


class Uses:
    backward = False
    as_tensor = False
    handed_out = False  # to a caller that is not in the files

    def __init__(self, mentions: list[Site], files: list[ParsedFile]) -> None:
        flow = Flow(files)
        self.backward = flow.fate(mentions, self._judge) is Fate.SPOILS
        self.handed_out |= flow.is_handed_out

    def _judge(self, use: Use) -> Fate:
        match use.parent:
            case ast.Attribute(attr="backward"):
                return Fate.SPOILS
            case ast.Attribute(attr=name) if name in _ADDING and not use.keys:
                call = use.site.file.parent(use.parent)
                # A tensor's `add` has a result.
                if name != "add" or isinstance(call and use.site.file.parent(call), ast.Expr):
                    return Fate.ENDS
            case ast.Attribute(attr=name):
                self.as_tensor |= name not in _READING
            case ast.Call(func=callee) if callee is not use.site.node:
                name = last_name(callee)
                if name in ("backward", "manual_backward", "grad"):
                    return Fate.SPOILS
                self.as_tensor |= (dotted_name(use.site.file, callee) or "").startswith("torch.")
                if isinstance(callee, ast.Attribute):
                    return Fate.GOES_ON
            case ast.Yield():
                self.handed_out = True
        return Fate.ENDS if drops_graph(use.parent) else Fate.GOES_ON
