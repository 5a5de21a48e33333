"""An einsum or einops pattern does not describe the tensor that it is given.

A pattern names every axis. It fails if the tensor has another number of axes, or if an axis that
is split, as in `(heads width)`, is not a multiple of the sizes that are given.

Reported:

    scores = torch.einsum("bqd,bkd->bqk", torch.zeros(2, 4, 5, 8), torch.zeros(2, 4, 5, 8))

Instead:

    scores = torch.einsum("bhqd,bhkd->bhqk", torch.zeros(2, 4, 5, 8), torch.zeros(2, 4, 5, 8))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.shapes import (
    EinsumOperands,
    EinsumRank,
    PatternNames,
    PatternRank,
    PatternSize,
    ShapeFault,
)
from tensorwise.model.values.dims import assumptions_of
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.words import axes, count, name_of, shape_note, shapes
from tensorwise_rules.shape._sizes import explain_axis

PATTERN_FAULTS = (EinsumOperands, EinsumRank, PatternNames, PatternRank, PatternSize)


@rule("shape/pattern", Severity.ERROR)
def check(fault: ShapeFault) -> Iterator[Complaint]:
    where = fault.where
    match fault:
        case EinsumOperands(terms=terms, given=given):
            message = f"the equation has {count(terms, 'term')}, for {count(given, 'operand')}"
            yield Complaint(message)
        case EinsumRank(input=tensor, term=term):
            has = f"{name_of(where, tensor, 'its operand')} has {tensor.rank}: {shapes(tensor)}"
            named = axes(len(term.replace("...", "")))
            yield Complaint(f"`{term}` names {named}, but {has}", shape_note(tensor))
        case PatternRank(input=tensor, pattern=pattern, named=number):
            has = f"{name_of(where, tensor)} has {tensor.rank}: {shapes(tensor)}"
            yield Complaint(f"`{pattern}` names {axes(number)}, but {has}", shape_note(tensor))
        case PatternSize(input=tensor, axis=axis, expected=expected):
            wanted = f"a multiple of {expected}" if fault.divisor else expected
            yield Complaint(
                f"`{fault.pattern}` needs axis {axis} to be {wanted}, but "
                f"{name_of(where, tensor)} has {tensor.dims[axis]} there: {shapes(tensor)}",
                explain_axis(tensor, axis),
                assumptions=assumptions_of(expected, tensor.dims[axis]),
            )
        case PatternNames(pattern=pattern, names=names, problem=problem):
            listed = ", ".join(f"`{name}`" for name in names)
            yield Complaint(f"`{pattern}` cannot be applied; {problem}: {listed}")
