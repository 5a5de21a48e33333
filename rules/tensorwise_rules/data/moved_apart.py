"""An image and its target are flipped, cropped or turned by separate random draws.

Each call of a random transform draws anew, so the mask often no longer lies over the image. Version
2 of the transforms moves all that one call is given together. A dataset that resets the generator
between the calls is not reported.

Reported:

    from torchvision.transforms import RandomHorizontalFlip

    class Scans(torch.utils.data.Dataset):
        def __getitem__(self, index):
            image, mask, flip = torch.rand(3, 8, 8), torch.rand(1, 8, 8), RandomHorizontalFlip()
            return flip(image), flip(mask)

    image, mask = Scans()[0]
    loss = F.binary_cross_entropy_with_logits(nn.Conv2d(3, 1, 1)(image), mask)

Instead:

    from torchvision.transforms import RandomHorizontalFlip

    class Scans(torch.utils.data.Dataset):
        def __getitem__(self, index):
            image, mask, flip = torch.rand(3, 8, 8), torch.rand(1, 8, 8), RandomHorizontalFlip()
            return flip(torch.cat([image, mask])).split([3, 1])

    image, mask = Scans()[0]
    loss = F.binary_cross_entropy_with_logits(nn.Conv2d(3, 1, 1)(image), mask)
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.calls import Applied, Called
from tensorwise.model.facts.log import Facts
from tensorwise.model.names import SEEDERS
from tensorwise.model.provenance import ancestry, history
from tensorwise.model.values.tensor import Tensor
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax.imports import called_name
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.resolving import references
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules.data._masks import target_of
from tensorwise_rules.queries.operands import note

DEFINITIONS = (ast.ClassDef, ast.FunctionDef)
LOSSES = """cross_entropy nll_loss binary_cross_entropy binary_cross_entropy_with_logits mse_loss
    l1_loss smooth_l1_loss"""
# Their results do not say where anything lies.
STATISTICS = frozenset("matmul bmm einsum mean std var sort adaptive_avg_pool2d".split())
GENERATORS = ".manual_seed .set_state .setstate .set_random_state .set_random_seed"


@rule("data/moved-apart", Severity.WARNING, watch=LOSSES, consults=SEEDERS)
def check(fact: Applied, facts: Facts) -> Iterator[Complaint]:
    scores, target = fact.operands.get("input"), target_of(fact)
    if not isinstance(scores, Tensor) or target is None or len(target.shape or ()) < 3:
        return
    if not (own := _draws(target)) or any(step.is_parameter for step in ancestry(target)):
        return
    if any(step.op in STATISTICS for step in history(target)):
        return
    others = _draws(scores)
    draws = (own | others).values()
    if others and own.keys().isdisjoint(others) and len({it[-1].scope for it in draws}) == 1:
        if not _is_reset([site for draw in draws for site in draw], facts):
            yield Complaint(
                "this moves the target at random, and the image is moved by another draw, so the "
                "two often no longer line up: transform them in one call",
                note(fact.where.site, "they are compared pixel by pixel here"),
                at=min((draw[0] for draw in own.values()), key=lambda site: site.span),
            )


def _draws(tensor: Tensor) -> dict[object, tuple[Site, ...]]:
    """The calls that lead to each, innermost first, up to a dataset's `__getitem__`."""
    found: dict[object, tuple[Site, ...]] = {}
    for calls in (calls for step in ancestry(tensor) for calls in step.moves):
        names = [getattr(site.scope, "name", "") for site in calls]
        if "__getitem__" in names:
            inside = calls[: names.index("__getitem__") + 1]
            found[frozenset(site.node for site in inside)] = inside
    return found


def _calls_for_effect(site: Site) -> bool:
    """Whether its function throws away what an import gives it, which may be there to seed."""
    statements = nodes_of(site.scope, ast.Expr)
    packages = {called_name(site.at(it.value)).partition(".")[0] for it in statements}
    return not packages <= {"", "torch", "numpy", *sys.stdlib_module_names}


def _is_reset(calls: list[Site], facts: Facts) -> bool:
    """Whether a generator is set while they run, or anywhere in their classes."""
    scopes = {site.scope for site in calls}
    seeds = facts.named(Called, *SEEDERS.split())
    if any(site.scope in scopes for seed in seeds for site in seed.where.sites):
        return True
    if any(map(_calls_for_effect, calls)):
        return True
    homes = {node for site in calls for node in site.ancestors if isinstance(node, DEFINITIONS)}
    for use in facts.uses(f"{SEEDERS} {GENERATORS}"):
        places: list[ast.AST] = [use.node]
        if isinstance(use.scope, ast.FunctionDef):
            places += references(use.file, use.scope, [use.file])
        if any(not homes.isdisjoint(use.file.ancestors(it)) for it in places):
            return True
    return False
