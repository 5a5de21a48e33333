"""`torch.nn.init`: in-place writes that autograd does not record."""

from __future__ import annotations

from tensorwise.engine.registry import function
from tensorwise.engine.tensors import autograd
from tensorwise.model.facts.shapes import WrongRank
from tensorwise.model.machine import Machine
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import SOME_FLOAT, Value

INIT = "torch.nn.init."
FOR_ANY_SHAPE = "uniform normal trunc_normal constant ones zeros eye dirac sparse"
FOR_MATRICES = "xavier_uniform xavier_normal kaiming_uniform kaiming_normal orthogonal"


@function(" ".join(f"{name}_ {name}" for name in f"{FOR_ANY_SHAPE} {FOR_MATRICES}".split()), INIT)
def _initialise(called: str, run: Machine, tensor: Value, *args: Value, **kwargs: Value) -> Value:
    if not isinstance(tensor, Tensor):
        return tensor
    name = called.removesuffix("_")
    # A test that we could not decide is usually there to keep vectors away.
    if name in FOR_MATRICES.split() and tensor.shape is not None and not run.undecided:
        if len(tensor.shape) < 2 and 0 not in tensor.shape:
            run.blame(WrongRank(tensor, (2, 3, 4, 5)), f"{name}_", {"tensor": tensor})
    autograd.count_write(run, name, tensor)
    return tensor


function(INIT + "calculate_gain")(lambda run, *args, **kwargs: SOME_FLOAT)
