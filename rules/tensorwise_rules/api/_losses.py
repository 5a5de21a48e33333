"""The `size_average` and `reduce` of torch's losses, which override `reduction`."""

from __future__ import annotations

import ast

from tensorwise.base.results import Fix
from tensorwise.ruling.api import Complaint
from tensorwise.syntax import imports
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits

_LAYERS = {
    0: "KLDivLoss L1Loss MSELoss MultiLabelMarginLoss SmoothL1Loss SoftMarginLoss",
    1: """BCELoss BCEWithLogitsLoss CosineEmbeddingLoss CrossEntropyLoss HingeEmbeddingLoss
        MarginRankingLoss MultiLabelSoftMarginLoss NLLLoss""",
    2: "PoissonNLLLoss",
    3: "MultiMarginLoss",
    4: "TripletMarginLoss",
}
_FUNCTIONS = {
    2: "kl_div l1_loss mse_loss multilabel_margin_loss smooth_l1_loss soft_margin_loss",
    3: """binary_cross_entropy binary_cross_entropy_with_logits cross_entropy nll_loss
        hinge_embedding_loss multilabel_soft_margin_loss""",
    4: "cosine_embedding_loss margin_ranking_loss poisson_nll_loss",
    5: "multi_margin_loss",
    7: "triplet_margin_loss",
}
# Where each takes `size_average`. `reduce` and `reduction` come later.
POSITIONS = {
    f"{module}.{name}": position
    for module, table in (("torch.nn", _LAYERS), ("torch.nn.functional", _FUNCTIONS))
    for position, names in table.items()
    for name in names.split()
}


def old_reduction(name: str, site: Site, call: ast.Call) -> Complaint | None:
    given = [keyword for keyword in call.keywords if keyword.arg in ("size_average", "reduce")]
    flags = {keyword.arg: getattr(keyword.value, "value", None) for keyword in given}
    if not given or not all(isinstance(flag, bool) for flag in flags.values()):
        return None
    place, fixes = site.at(given[0]), []
    is_all = len(call.args) <= POSITIONS[name] and not imports.has_spread(call)
    if is_all and imports.keyword_of(call, "reduction") is None:
        reduced = "mean" if flags.get("size_average", True) else "sum"
        text = f'reduction="{reduced if flags.get("reduce", True) else "none"}"'
        removals = (edits.remove_item(site, site.at(it).span) for it in given[1:])
        fixes.append(Fix(f"Use `{text}`", (edits.replace(place, text), *removals), safe=True))
    return Complaint(f"`{given[0].arg}` is deprecated: use `reduction`", fixes=fixes, at=place)
