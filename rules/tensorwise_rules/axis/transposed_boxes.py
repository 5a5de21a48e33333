"""A detector is trained on boxes that have rows where it reads columns.

`nonzero` and `where` give the rows first, but a box is `x1, y1, x2, y2`, and `x` is the column.
Nothing raises: the boxes are mirrored along the diagonal.

Reported:

    from torchvision.models.detection import FasterRCNN, rpn

    backbone = nn.Conv2d(3, 2, 8, 8)
    anchors = rpn.AnchorGenerator(((8,),), ((1.0,),))
    model = FasterRCNN(backbone, 2, 32, 32, rpn_anchor_generator=anchors)
    rows, columns = torch.where(torch.ones(8, 24) > 0)
    boxes = torch.tensor([[rows.min(), columns.min(), rows.max(), columns.max()]]).float()
    losses = model([torch.rand(3, 32, 32)], [{"boxes": boxes, "labels": torch.tensor([1])}])

Instead:

    from torchvision.models.detection import FasterRCNN, rpn

    backbone = nn.Conv2d(3, 2, 8, 8)
    anchors = rpn.AnchorGenerator(((8,),), ((1.0,),))
    model = FasterRCNN(backbone, 2, 32, 32, rpn_anchor_generator=anchors)
    rows, columns = torch.where(torch.ones(8, 24) > 0)
    boxes = torch.tensor([[columns.min(), rows.min(), columns.max(), rows.max()]]).float()
    losses = model([torch.rand(3, 32, 32)], [{"boxes": boxes, "labels": torch.tensor([1])}])

It is not reported in a file that may transpose the image or the mask.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.annotations import CornersTaken
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import position
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.contents import copied_from
from tensorwise_rules.queries.operands import method_name, note

MAX_STEPS = 8
TURNS = """.T .mT .t .transpose .permute .swapaxes .moveaxis .movedim .rot90 .rearrange
    numpy.transpose torch.transpose einops.rearrange torch.einsum numpy.einsum"""
CHANNEL_MOVES = ([2, 0, 1], [1, 2, 0], [0, 3, 1, 2], [0, 2, 3, 1])
ENDS = frozenset("min max amin amax item int float".split())


@rule("axis/transposed-boxes", Severity.WARNING)
def check(fact: CornersTaken, facts: Facts) -> Iterator[Complaint]:
    call = copied_from(fact.boxes, "reshape", "view", "unsqueeze")
    turns = facts.uses(TURNS, call.file, fact.where.site.file) if call else []
    if call is None or any(map(_may_swap_sides, turns)):
        return
    for given in getattr(call.node, "args", ())[:1]:
        for box in _boxes(call.at(given)):
            match [_axis(box.at(corner)) for corner in getattr(box.node, "elts", ())]:
                case [int(x1), int(y1), x2, y2] if 0 <= x1 == x2 == y1 - 1 and y1 == y2:
                    yield Complaint(
                        "this box starts with a row of the mask, but a detector takes "
                        "`x1, y1, x2, y2`, where `x` is the column: swap each two",
                        note(fact.where.site, "the detector is trained here"),
                        at=box,
                    )


def _may_swap_sides(turn: Site) -> bool:
    numbers = nodes_of(turn.parent, ast.Constant) if isinstance(turn.parent, ast.Call) else ()
    order = [it.value for it in sorted(numbers, key=position)]
    return not any(order[-len(it) :] == it for it in CHANNEL_MOVES)


def _boxes(given: Site, steps: int = 3) -> Iterator[Site]:
    """The lists of four that it is, holds or has had appended."""
    match given.node:
        case ast.List(elts=[_, _, _, _]) | ast.Tuple(elts=[_, _, _, _]):
            yield given
        case ast.List(elts=[only]):
            yield from _boxes(given.at(only), steps)
        case ast.Name() if steps:
            for part in bindings.list_parts(given):
                yield from _boxes(part, steps - 1)


def _axis(value: Site, steps: int = MAX_STEPS) -> int | None:
    """The axis of a mask along which this is a position."""
    if not steps:
        return None
    match value.node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant()):
            return _axis(value.at(left), steps - 1)
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [inner], []) if name in ENDS:
            return _axis(value.at(inner), steps - 1)
        case ast.Call(ast.Attribute(inner, name), [], []) if name in ENDS:
            return _axis(value.at(inner), steps - 1)
        case ast.Subscript(whole, ast.Constant(int(axis))):
            return axis if _is_positions(bindings.bound_value(value.at(whole))) else None
        case ast.Name() if binding := bindings.last_binding(value):
            if assigned := bindings.assigned_value(binding):
                return _axis(assigned, steps - 1)
            if isinstance(targets := binding.parent, ast.Tuple):
                if _is_positions(bindings.assigned_value(binding.at(targets))):
                    return [it is binding.node for it in targets.elts].index(True)
    return None


def _is_positions(value: Site | None) -> bool:
    """A tuple with the positions along each axis."""
    call = value and value.node
    if value is None or not isinstance(call, ast.Call) or len(call.args) > 1:
        return False
    return method_name(call) in ("where", "nonzero")
