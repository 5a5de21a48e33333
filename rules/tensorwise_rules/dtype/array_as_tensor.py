"""A NumPy array is given to a layer, a loss or a function of torch.

They take tensors only. An environment's observation, or the output of a scaler, has to be
converted first; NumPy's floats are float64, where a model's weights are float32. Arithmetic
between the two fails too if the array comes first, or the tensor requires grad or is on a GPU.

Reported:

    import numpy as np

    scores = nn.Linear(4, 2)(np.zeros((8, 4)))

Instead:

    import numpy as np

    scores = nn.Linear(4, 2)(torch.as_tensor(np.zeros((8, 4)), dtype=torch.float32))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.dtypes import ArrayForTensor
from tensorwise.model.facts.log import Facts
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.forms import array_dtype
from tensorwise.model.values.tensor import Tensor
from tensorwise.ops.registry import Op
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.dtype._casts import tensor_from
from tensorwise_rules.queries.operands import (
    expression_of,
    operation_name,
    passed_as,
    quoted,
    written_for,
)
from tensorwise_rules.queries.words import device_name


@rule("dtype/array-as-tensor", Severity.ERROR)
def check(fault: ArrayForTensor, facts: Facts) -> Iterator[Complaint]:
    where, site = fault.where, fault.where.site
    if not facts.may_blame(fault.array, where):
        return
    if fault.partner is not None:
        yield from _in_arithmetic(fault, fault.partner)
        return
    is_direct = isinstance(site, Operation) and isinstance(site.callee, Op)
    if not isinstance(site.node, ast.Call) or not (is_direct or where.layer):
        return  # operators and other libraries convert arrays
    # The outermost call that is given it, so that the model itself still takes tensors.
    written = passed_as(where, fault.array)
    given = written[-1] if written else None
    yield Complaint(
        f"{quoted(written[0] if written else None, 'the input')} is a NumPy array, but "
        f"{operation_name(where)} needs a tensor",
        fixes=[tensor_from(given, array_dtype(fault.array))] if given else [],
        cause=given.node if given else None,
    )


def _in_arithmetic(fault: ArrayForTensor, tensor: Tensor) -> Iterator[Complaint]:
    site = fault.where.site
    given, other = written_for(site, fault.array), expression_of(site, tensor)
    if given is None or other is None:
        return
    name, off_cpu = quoted(other, "the tensor"), tensor.device not in (None, CPU)
    problem = f"cannot come before {name} in arithmetic"
    if other.span < given.span:
        reason = f"is on {device_name(tensor.device)}" if off_cpu else "requires grad"
        problem = f"NumPy cannot read {name}, which {reason}"
    # A call must not run twice for the sake of its device.
    device = f"{other.text}.device" if other.is_path else f'"{tensor.device}"'
    yield Complaint(
        f"{quoted(given, 'one operand')} is a NumPy array, and {problem}",
        fixes=[tensor_from(given, array_dtype(fault.array), device if off_cpu else None)],
    )
