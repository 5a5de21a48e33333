"""Image or sound files of different sizes or channels are stacked.

A batch is one tensor, so its images must agree. `Image.open` keeps each file's own mode: one gray
JPEG or one PNG with transparency among colour images stops the loader when its turn comes.
`Resize(64)` sets only the shorter side, and so keeps apart images of different proportions.
Cutting clips to a length leaves the shorter ones as they are: those have to be padded.

In the examples, one of the files in `photos` is gray.

Reported:

    from pathlib import Path
    from PIL import Image
    from torchvision.transforms.functional import to_tensor

    paths = sorted(Path("photos").rglob("*.jpg"))
    batch = torch.stack([to_tensor(Image.open(path)) for path in paths])

Instead:

    from pathlib import Path
    from PIL import Image
    from torchvision.transforms.functional import to_tensor

    paths = sorted(Path("photos").rglob("*.jpg"))
    batch = torch.stack([to_tensor(Image.open(path).convert("RGB")) for path in paths])
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.data import OpenSizeStacked
from tensorwise.model.facts.images import ImagesRead, UnevenImages
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import history
from tensorwise.model.values.containers import items_of, members_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits
from tensorwise_rules.queries.image_files import conversion, read_naming
from tensorwise_rules.queries.operands import class_name, note, written_for
from tensorwise_rules.queries.passes import building_of, has_default_sampler

CODE = "data/uneven-images"
BY_LOADER = "the loader cannot stack them into one batch"


@rule(CODE, Severity.WARNING)
def check(uneven: UnevenImages, facts: Facts) -> Iterator[Complaint]:
    if uneven.loader is not None and uneven.loader.site is not None:
        yield _complaint(uneven, facts, uneven.loader.site, BY_LOADER, uneven.loader)


@rule(CODE, Severity.WARNING, watch="stack cat")
def check_joined(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    given = next(iter(fact.operands.values()))
    for uneven in _listed(tuple(members_of(given)), facts):
        pairs = list(zip(uneven.first[1], uneven.second[1], strict=False))
        axis = fact.operands.get("dim", 0) if fact.name == "cat" else None
        if isinstance(axis, int) and -len(pairs) <= axis < len(pairs):
            del pairs[axis]
        if fact.name == "stack" or (isinstance(axis, int) and any(a != b for a, b in pairs)):
            yield _complaint(uneven, facts, fact.where.site, f"`{fact.name}` cannot join them")


@rule(CODE, Severity.WARNING)
def check_preloaded(stacked: OpenSizeStacked, facts: Facts) -> Iterator[Complaint]:
    for uneven in _listed(tuple(stacked.parts), facts):
        built = building_of(stacked.loader, facts)
        if built and has_default_sampler(built):
            yield _complaint(uneven, facts, built.where.site, BY_LOADER, stacked.loader)


def _listed(parts: tuple[Value, ...], facts: Facts) -> list[UnevenImages]:
    """Those about the items of a list that these tensors stand for."""
    known = [it for it in facts.of(UnevenImages) if isinstance(it.sample, Tensor) and not it.loader]
    tensors = [part for part in parts if isinstance(part, Tensor)] if known else []
    for tensor in tensors:
        tensors += () if tensor.op else tensor.inputs
    births = {tensor.born for tensor in tensors}
    found = [it for it in known if getattr(it.sample, "born", None) in births][:1]
    # A loop may replace every item, but the list is then described by the old ones too.
    sources = {step.born for it in tensors if it.op for step in history(it) if step is not it}
    return [it for it in found if getattr(it.sample, "born", None) not in sources]


def _complaint(
    uneven: UnevenImages, facts: Facts, joiner: Site, failure: str, loader: Instance | None = None
) -> Complaint:
    (first, one), (second, other) = uneven.first, uneven.second
    read = read_naming({first, second}, facts)
    sides = {_sides(one), _sides(other)}
    fixes = _square(loader) if len(sides) > 1 else _same_channels(read, one, other)
    noun = "a clip" if first.lower().endswith(".wav") else "an image"
    return Complaint(
        f"`{first}` gives {noun} of shape {_spelled(one)} and `{second}` one of "
        f"{_spelled(other)}, so {failure}",
        note(read.where.site if read else None, "the files are read here"),
        fixes,
        at=joiner,
    )


def _sides(shape: Shape) -> Shape:
    return tuple(size for size in shape if isinstance(size, int) and size > 4)


def _spelled(shape: Shape) -> str:
    return f"[{', '.join('…' if size == -1 else str(size) for size in shape)}]"


def _same_channels(read: ImagesRead | None, one: Shape, other: Shape) -> list[Fix]:
    is_coloured = read is not None and read.channels_differ and 3 in (*one, *other)
    return conversion(read, 3) if is_coloured else []


def _square(loader: Instance | None) -> list[Fix]:
    """For the one `Resize` of the dataset, if that is given one number."""
    steps = [
        step
        for step in reachable(loader.vars.get("dataset") if loader else None)
        if isinstance(step, Instance) and step.cls.site is None and class_name(step) == "Resize"
    ]
    size = steps[0].vars.get("size") if len(steps) == 1 else None
    written = steps[0].site and written_for(steps[0].site, size) if size else None
    if written is None or items_of(size) is not None or isinstance(written.node, ast.Call):
        return []
    pair = f"({written.text}, {written.text})"
    return [Fix(f"Resize both sides: `{pair}`", (edits.replace(written, pair),))]
