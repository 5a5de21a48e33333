"""A causal language model is given `labels` that are one token ahead of its input.

A Hugging Face model shifts the labels itself. If they are shifted already, it learns to predict the
token after the next one. Give it the input's own tokens as labels. A call whose loss is not
used is not reported.

Reported:

    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=20, n_embd=24, n_layer=1))
    tokens = torch.randint(20, (2, 9))
    loss = model(tokens[:, :-1], labels=tokens[:, 1:]).loss

Instead:

    from transformers import GPT2Config, GPT2LMHeadModel

    model = GPT2LMHeadModel(GPT2Config(vocab_size=20, n_embd=24, n_layer=1))
    tokens = torch.randint(20, (2, 9))
    loss = model(tokens, labels=tokens).loss
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping

from tensorwise.base.results import Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.pretrained import LabelsShifted
from tensorwise.model.provenance import history
from tensorwise.model.values.dims import Dim, as_dim, symbol
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.flow import Fate, Use
from tensorwise.syntax.parsed import Site
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.flow import fate_of
from tensorwise_rules.queries.operands import note

KEEPING_PLACES = "collate stack to clone contiguous detach masked_fill unsqueeze".split()
OTHER_PARTS = (1, "logits", "hidden_states", "attentions", "past_key_values")
OWN_LOSS = """torch.cross_entropy torch.CrossEntropyLoss torch.nll_loss torch.NLLLoss
    torch.log_softmax .log_softmax .logsumexp"""


@rule("library/shifted-labels", Severity.WARNING)
def check(fact: LabelsShifted, facts: Facts) -> Iterator[Complaint]:
    if facts.uses(OWN_LOSS) and not facts.uses(".loss", fact.where.site.file):
        return
    call = fact.where.site
    if isinstance(call, Operation) and call.kwargs.get("labels") is fact.labels:
        if _drops_first(call) or fate_of(call, _judge_output, fact.where, facts) is Fate.ENDS:
            return
    unknowns: Mapping[object, Dim] = defaultdict(symbol)
    starts = {source: start for source, start, _ in _windows(fact.ids, unknowns)}
    for source, start, cut in _windows(fact.labels, unknowns):
        if source in starts:
            if cut and start - starts[source] == 1:
                yield Complaint(
                    "the labels are one token ahead of the input, but the model shifts them "
                    "itself, so it learns the token after the next: use the input's own tokens",
                    note(cut, "they are shifted here"),
                    cause=cut.node,
                )
            return


def _judge_output(use: Use) -> Fate:
    """The loss is its first part."""
    match use.parent:
        case ast.Attribute(attr=part) | ast.Subscript(slice=ast.Constant(part)):
            return Fate.ENDS if part in OTHER_PARTS else Fate.SPOILS
    return Fate.ENDS if isinstance(use.parent, ast.Expr) else Fate.SPOILS


def _drops_first(call: Site) -> bool:
    """As `_, logits = model(...)[:2]` does."""
    parts = call.at(call.parent) if isinstance(call.parent, ast.Subscript) else call
    target = bindings.assigned_to(parts)
    match target and target.node:
        case ast.Tuple([ast.Name() as first, *_]):
            return not bindings.reads(call.at(first))
    return False


def _windows(
    tensor: Tensor, unknowns: Mapping[object, Dim]
) -> Iterator[tuple[object, Dim, Site | None]]:
    """Each sequence that the last axis is a part of, with where it starts and what cut it out."""
    start: Dim = 0
    cut = None
    for step in history(tensor):
        yield step, start, cut
        if step.op == "getitem" and step.operands and step.inputs[0].shape:
            index = step.operands.get("index")
            parts = index if isinstance(index, tuple) else (index,)
            if Ellipsis in parts or len(parts) >= step.inputs[0].rank:
                if not parts or not isinstance(last := parts[-1], slice) or last.step is not None:
                    return
                start, cut = start + _position(last.start, unknowns), step.site
        elif step.op not in KEEPING_PLACES:
            match step.site and step.site.node:  # a list or an array keeps no history
                case ast.Call(args=[ast.Subscript(whole, ast.Slice(lower, _, None)), *_]):
                    if step.site and not step.inputs:
                        written = _written_position(lower, unknowns)
                        yield (step.site.scope, ast.dump(whole)), start + written, step.site
            return


def _position(bound: Value, unknowns: Mapping[object, Dim]) -> Dim:
    if not isinstance(bound, Tensor):
        return 0 if bound is None else as_dim(bound)
    if bound.op == "add" and isinstance(bound.site, Operation) and len(bound.site.args) == 2:
        first, second = bound.site.args
        return _position(first, unknowns) + _position(second, unknowns)
    return unknowns[bound.owner]  # two loops over one tensor of positions go in step


def _written_position(node: ast.expr | None, unknowns: Mapping[object, Dim]) -> Dim:
    match node:
        case None:
            return 0
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, ast.Add(), right):
            return _written_position(left, unknowns) + _written_position(right, unknowns)
    return unknowns[ast.dump(node)]
