"""A layer with weights is made inside `forward`.

Each call makes a new layer with fresh random weights. The optimizer never sees them, so that part
of the model is noise which changes on every batch.

Reported:

    class Net(nn.Module):
        def forward(self, x):
            return nn.Linear(4, 2)(x)

    Net()(torch.randn(8, 4))

Instead:

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(4, 2)

        def forward(self, x):
            return self.head(x)

    Net()(torch.randn(8, 4))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.core import Program
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.parsed import Site
from tensorwise_rules.edits import blocks
from tensorwise_rules.training._throwaway import is_throwaway

LAYERS = """Linear Bilinear Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d ConvTranspose3d
    Embedding EmbeddingBag RNN LSTM GRU RNNCell LSTMCell GRUCell MultiheadAttention"""
RANDOMLY_INITIALISED = {f"torch.nn.{name}" for name in LAYERS.split()}


@rule("training/layer-made-in-forward", Severity.WARNING)
def check(program: Program) -> Iterator[Complaint]:
    file = program.where.site.file
    if "forward" not in file.text:
        return
    for name, site, call in imports.named_calls(file):
        is_random = name in RANDOMLY_INITIALISED and not imports.keyword_of(call, "_weight")
        if is_random and is_throwaway(site) and not _is_without_grad(site):
            yield Complaint(
                f"`{site.at(call.func).text}` gets new random weights on every call of `forward`, "
                "and is never trained: make it in `__init__`",
                at=site,
            )


def _is_without_grad(made: Site) -> bool:
    """Then nobody expects it to learn: it is a random transform."""
    callees = (getattr(manager, "func", manager) for manager in blocks.managers(made))
    names = {imports.dotted_name(made.file, callee) for callee in callees}
    return not names.isdisjoint(("torch.no_grad", "torch.inference_mode"))
