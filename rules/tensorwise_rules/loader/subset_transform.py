"""A transform is set for one part of a dataset, and reaches all of its parts, or none.

The parts that `random_split` and `Subset` give hold indices into one and the same dataset. Setting
`part.dataset.transform` changes them all, and nothing reads `part.transform`.

Reported:

    from torchvision import datasets, transforms

    images = datasets.FakeData(8, (3, 8, 8), transform=transforms.ToTensor())
    train, held_out = torch.utils.data.random_split(images, [6, 2])
    train.transform = transforms.Compose([transforms.RandomHorizontalFlip(), images.transform])

Instead:

    from torchvision import datasets, transforms

    images = datasets.FakeData(8, (3, 8, 8), transform=transforms.ToTensor())
    train, held_out = torch.utils.data.random_split(images, [6, 2])
    flipped = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
    train.dataset = datasets.FakeData(8, (3, 8, 8), transform=flipped)
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.data import LoaderPass, TransformAssigned
from tensorwise.model.facts.log import Facts
from tensorwise.model.names import SUBSET
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.objects import Instance
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.walking import nodes_of

CODE = "loader/subset-transform"
ADVICE = "give each part a dataset of its own"
_RANDOM = re.compile(r"torchvision\..*\.(Rand|ColorJitter|AutoAugment|TrivialAugment|AugMix)")


def _augments(transform: Value) -> bool:
    if not isinstance(transform, Instance):
        return False
    steps = members_of(transform.vars.get("transforms"))
    return bool(_RANDOM.match(transform.cls.name)) or any(map(_augments, steps))


@rule(CODE, Severity.WARNING)
def check_unread(fact: TransformAssigned, facts: Facts) -> Iterator[Complaint]:
    site = fact.where.site
    if fact.dataset.cls.name != SUBSET or fact.new is None:
        return
    with facts.seen.at(None):
        if not facts.may_blame(fact.dataset):
            return
    stores = {it.node for it in facts.uses(".transform=")}
    reads = (it.node for it in facts.uses(".transform", site.file) if it.node not in stores)
    owners = (facts.owners.get(it) for it in reads)
    if all(cls is not None and cls.name != SUBSET for cls in owners):
        yield Complaint(f"a `Subset` never applies its `transform`: {ADVICE}")


@rule(CODE, Severity.WARNING)
def check_shared(fact: TransformAssigned, facts: Facts) -> Iterator[Complaint]:
    where, are_known = fact.where, all(isinstance(it, Instance) for it in (fact.old, fact.new))
    if not are_known or _augments(fact.old) == _augments(fact.new) or not facts.may_blame(where):
        return
    if all(it.attr != "dataset" for it in nodes_of(where.site.statement.node, ast.Attribute)):
        return  # it is set for the whole, and so is meant for every part
    changes = (it.where.time for it in facts.of(TransformAssigned) if it.dataset is fact.dataset)
    until = min((time for time in changes if time > where.time), default=math.inf)
    parts = set()
    for each in facts.of(LoaderPass):
        part = each.settings.get("dataset")
        if isinstance(part, Instance) and part.cls.name == SUBSET and each.where.time < until:
            with facts.seen.at(each.where.moment):
                whole = part.vars.get("dataset")
            if whole is fact.dataset:
                if each.where.time < where.time:
                    return  # the old one has had its turn
                parts.add(part)
    if len(parts) > 1:
        effect = "none of them is" if _augments(fact.old) else "all of them are"
        yield Complaint(f"these parts share one dataset, so {effect} augmented: {ADVICE}")
