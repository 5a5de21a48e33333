"""The folders for training and for testing give one class different numbers.

Each `ImageFolder` numbers the folders that it finds, in alphabetical order. If one lacks a class,
the later ones move down, and predictions are compared with the wrong labels. Nothing raises.

In the examples, `photos` has the folders `cats` and `dogs`, and `later` has only `dogs`.

Reported:

    from torchvision import datasets, transforms

    train = datasets.ImageFolder("photos", transforms.ToTensor())
    test = datasets.ImageFolder("later", transforms.ToTensor())
    model = nn.Sequential(nn.Flatten(), nn.Linear(768, 2))
    for images, labels in torch.utils.data.DataLoader(train):
        F.cross_entropy(model(images), labels).backward()
    for images, labels in torch.utils.data.DataLoader(test):
        print(model(images).argmax(1) == labels)

Instead:

    from torchvision import datasets, transforms

    train = datasets.ImageFolder("photos", transforms.ToTensor())
    test = datasets.ImageFolder("later", transforms.ToTensor())
    test.target_transform = lambda label: train.class_to_idx[test.classes[label]]
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from tensorwise.base.results import Severity
from tensorwise.model.facts.annotations import ClassesNumbered
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import ancestry, history
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.parsed import ParsedFile
from tensorwise.syntax.resolving import members_named
from tensorwise_rules.queries.contents import ARITHMETIC, span_of
from tensorwise_rules.queries.operands import note
from tensorwise_rules.queries.uses import tensors_of

COMPARISONS = "eq ne cross_entropy nll_loss"
RENUMBERING = "getitem index_select gather add sub mul div floor_divide clamp where gt ge".split()


def _uses(folder: ClassesNumbered, facts: Facts) -> list[Applied]:
    """Of its labels, as they are."""
    found = []
    for use in facts.named(Applied, *COMPARISONS.split()):
        with facts.seen.at(use.where.moment):
            spans = filter(None, map(span_of, tensors_of(use)))
            if any(source.name == folder.root for span in spans for source in span[2].sources):
                if folder.dataset.vars.get("target_transform") is None:
                    found.append(use)
    return found


def _trains(use: Applied) -> bool:
    return use.name not in ("eq", "ne") and bool(use.where.grad_enabled)


def _meets_predictions(use: Applied, training: list[Applied]) -> bool:
    """Those of the trained model, with its classes neither picked nor renumbered."""
    given = [tensor for tensor in tensors_of(use) if span_of(tensor) is None]
    steps = takewhile(lambda step: step.layer is None, history(given[0])) if given else ()
    if any(step.op in RENUMBERING for step in steps):
        return False
    labels = (step for it in tensors_of(use) if it not in given for step in history(it))
    if any(step.op in ARITHMETIC for step in labels):
        return False
    if any(getattr(side, "is_scalar", False) for side in use.operands.values()):
        return False
    own = _parameters([use])
    return not own or not own.isdisjoint(_parameters(training) or own)


def _parameters(uses: list[Applied]) -> set[Tensor]:
    steps = (step for use in uses for tensor in tensors_of(use) for step in ancestry(tensor))
    return {step for step in steps if step.is_parameter}


def _may_translate(file: ParsedFile, facts: Facts) -> bool:
    """That takes the names of two datasets, or new samples for one."""
    listed = facts.uses(".samples .imgs", file)
    if any(it.is_store or isinstance(getattr(it.parent, "ctx", None), ast.Store) for it in listed):
        return True
    named = (*members_named(file, "classes"), *members_named(file, "class_to_idx"))
    callees = ((it, getattr(file.parent(it), "func", None)) for it in named)
    used = (it for it, callee in callees if getattr(callee, "id", "") not in ("len", "print"))
    return len({ast.unparse(it.value) for it in used}) > 1


@rule("data/class-numbers", Severity.WARNING, consults=COMPARISONS)
def check(test: ClassesNumbered, facts: Facts) -> Iterator[Complaint]:
    for train in facts.of(ClassesNumbered):
        fewer, more = sorted((train.classes, test.classes), key=len)
        pairs = zip(fewer, more, strict=False)
        moved = next((name for name, other in pairs if name != other), None)
        if moved is None or not set(fewer) < set(more):
            continue
        uses = _uses(test, facts)
        training = list(filter(_trains, _uses(train, facts)))
        if any(map(_trains, uses)) or not training:
            continue
        *_, last = facts.named(Applied, *COMPARISONS.split())
        with facts.seen.at(last.where.moment):
            uses = [use for use in uses if _meets_predictions(use, training)]
        if uses and not any(
            _may_translate(it.file, facts) for it in (*test.where.sites, *uses[0].where.sites)
        ):
            yield Complaint(
                f"`{moved}` is class {test.classes.index(moved)} in {test.root}, but class "
                f"{train.classes.index(moved)} in {train.root}, on which the model is trained: "
                "the two do not have the same folders",
                note(uses[0].where.site, "the labels meet the predictions here"),
            )
            return
