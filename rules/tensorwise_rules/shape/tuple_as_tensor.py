"""A tuple of results is used as if it were one tensor.

Recurrent layers return `(output, state)`, MultiheadAttention `(output, weights)`, and `max` with
a `dim` returns `(values, indices)`. An LSTM's state is itself a pair, `(h, c)`. A loader over a
`TensorDataset` gives a list, even if that holds one tensor.

Reported:

    steps = nn.LSTM(4, 8)(torch.zeros(5, 2, 4))
    scores = nn.Linear(8, 3)(steps)

Instead:

    steps, _ = nn.LSTM(4, 8)(torch.zeros(5, 2, 4))
    scores = nn.Linear(8, 3)(steps)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.shapes import TupleForTensor
from tensorwise.model.values.containers import Record, items_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.axes import RECURRENT, is_sequence_output
from tensorwise_rules.queries.operands import layer_place, note, operands, quoted, step_place
from tensorwise_rules.queries.words import actor, count


def _contents(results: tuple[object, ...], first: Tensor) -> str:
    if isinstance(results, Record):
        return f"the tuple ({', '.join(results.fields)})"
    if first.op == "collate":
        return f"a batch of {count(len(results), 'part')}"
    if first.op in RECURRENT and len(results) == 2:
        return "the tuple (output, state)" if is_sequence_output(first) else "the tuple (h, c)"
    if first.op == "multi_head_attention" and len(results) == 2:
        return "the tuple (output, weights)"
    return "a tuple of one tensor" if len(results) == 1 else f"a tuple of {len(results)}"


@rule("shape/tuple-as-tensor", Severity.ERROR)
def check(fault: TupleForTensor, facts: Facts) -> Iterator[Complaint]:
    where, first = fault.where, fault.results[0]
    site, node = where.site, where.site.node
    if not isinstance(first, Tensor) or not (isinstance(node, ast.Call) or facts.may_blame(where)):
        return  # the branch may be the one for a tensor
    given = next((part for part, value in operands(site) if items_of(value) is fault.results), None)
    problem = f"{actor(where)} needs a tensor"
    if isinstance(node, ast.Attribute):
        given, problem = site.at(node.value), f"only a tensor has `.{node.attr}`"
    elif isinstance(node, ast.Subscript):
        given, problem = site.at(node.value), "only a tensor takes an index with commas"
    yield Complaint(
        f"{quoted(given, 'the input')} is {_contents(fault.results, first)}, but {problem}",
        note(step_place(first), "its first item is computed here"),
        [] if given is None else _fixes(fault, given),
        cause=first.site.node if first.site else first,
        at=layer_place(where),
    )


def _takes_apart(use: Site, results: tuple[object, ...]) -> bool:
    """Then that code needs it to stay a tuple."""
    match use.parent:
        case ast.Attribute(attr=name):
            return isinstance(results, Record) and name in results.fields
        case ast.Subscript(slice=ast.Constant(value=0 | 1)) | ast.Assign(targets=[ast.Tuple()]):
            return True
    return False


def _fixes(fault: TupleForTensor, given: Site) -> list[Fix]:
    results = fault.results
    binding = bindings.last_binding(given) if isinstance(given.node, ast.Name) else None
    source = bindings.assigned_value(binding) if binding else None
    is_call = source is not None and isinstance(source.node, ast.Call)
    if binding and any(_takes_apart(use, results) for use in bindings.reads_of_value(binding)):
        is_call = False
    if isinstance(results, Record):
        place = source if source and is_call else given
        return [Fix(f"Take `.{name}`", edits.append(place, f".{name}")) for name in results.fields]
    if binding and is_call and len(results) == 2 and bindings.is_only_target(binding):
        return [Fix(f"Unpack it: `{given.text}, _ =`", (edits.after(binding, ", _"),))]
    return [Fix("Take its first item: `[0]`", edits.append(given, "[0]"))]
