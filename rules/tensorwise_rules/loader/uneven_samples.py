"""Samples of different sizes meet the default `collate_fn`.

It stacks the samples of a batch, which needs them all to have one shape. Give the loader a
`collate_fn` that pads them, or bring them to one size in the dataset.

Reported:

    sequences = [torch.ones(3), torch.ones(5)]
    for batch in torch.utils.data.DataLoader(sequences, batch_size=2):
        print(batch)

Instead:

    sequences = [torch.ones(3), torch.ones(5)]
    pad = lambda samples: nn.utils.rnn.pad_sequence(samples, batch_first=True)
    for batch in torch.utils.data.DataLoader(sequences, batch_size=2, collate_fn=pad):
        print(batch)

The fix pads with zeros, which the model may need to be told to ignore.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix, Severity
from tensorwise.base.source import Span
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.data import LoaderBuilt, OpenSizeStacked
from tensorwise.model.facts.images import UnevenImages
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import variables
from tensorwise_rules import edits
from tensorwise_rules.loader._lengths import varying_length
from tensorwise_rules.queries.operands import note, quoted
from tensorwise_rules.queries.passes import building_of

COLLATE = """\
def pad_collate(samples):
    def join(parts):
        if {torch}.is_tensor(parts[0]) and parts[0].dim() > 0:
            return {nn}.utils.rnn.pad_sequence(list(parts), batch_first=True)
        return {torch}.utils.data.default_collate(list(parts))

    if isinstance(samples[0], dict):
        return {{key: join([sample[key] for sample in samples]) for key in samples[0]}}
    if isinstance(samples[0], (tuple, list)):
        return [join(parts) for parts in zip(*samples)]
    return join(samples)


"""


@rule("loader/uneven-samples", Severity.WARNING)
def check(stacked: OpenSizeStacked, facts: Facts) -> Iterator[Complaint]:
    built = building_of(stacked.loader, facts)
    if built is None or built.given["sampler"] is not None or built.given["batch_sampler"]:
        return  # a sampler may put samples of one size together
    if any(it.loader is stacked.loader for it in facts.of(UnevenImages)):
        return  # `data/uneven-images` names the files
    site = built.where.site
    if pair := _differing(stacked, built):
        part, place = pair[0], pair[0].site
        how = f"such as {list(pair[0].dims)} and {list(pair[1].dims)}"
    else:
        draws = ((part, varying_length(part, site)) for part in stacked.parts)
        found = next(((part, draw) for part, draw in draws if draw), None)
        if found is None:
            return
        part, place = found
        how = f"each set by {quoted(place, 'an expression of its own')}"
    can_pad = part.site is not None or bool(part.inputs)
    can_pad &= all(
        isinstance(size, int) for open_ in stacked.parts for size in (open_.shape or ())[1:]
    )
    yield Complaint(
        f"the samples have different sizes, {how}, and the default `collate_fn` cannot stack them",
        note(place, "the size is set here"),
        _fixes(site) if can_pad else [],
        at=site,
    )


def _differing(stacked: OpenSizeStacked, built: LoaderBuilt) -> tuple[Tensor, Tensor] | None:
    size = built.given["batch_size"]
    # In order, only the first batch is sure to hold these together.
    together = size if isinstance(size, int) and built.given["shuffle"] is not True else None
    probes = stacked.probes[:together]
    if len({len(probe) for probe in probes}) != 1:
        return None
    for parts in zip(*probes, strict=True):
        known = [p for p in parts if p.shape and all(isinstance(n, int) for n in p.shape)]
        other = next((part for part in known if part.shape != known[0].shape), None)
        if other is not None and may_blame(*known):
            return known[0], other
    return None


def _fixes(loader: Site) -> list[Fix]:
    file = loader.file
    taken = variables(file).named("pad_collate", loader.node)
    if not isinstance(loader.node, ast.Call) or taken.bindings or taken.reads:
        return []
    nodes = (loader.node, *file.ancestors(loader.node))
    top = next(node for node in nodes if isinstance(node, ast.stmt) and node in file.tree.body)
    line = min(node.lineno for node in (top, *getattr(top, "decorator_list", ())))
    while file.line(line - 1).startswith("#"):
        line -= 1
    torch, imports = edits.module_name(loader, "torch")
    gap = "\n\n" if file.line(line - 1).strip() else ""
    text = gap + COLLATE.format(torch=torch, nn=edits.module_name(loader, "torch.nn")[0])
    definition = Edit(Span(file.path, line, 0, line, 0), text.replace("\n", file.newline))
    keyword = edits.add_keyword(loader, "collate_fn", "pad_collate")
    return [Fix("Pad each batch with a `collate_fn`", (*imports, definition, keyword))]
