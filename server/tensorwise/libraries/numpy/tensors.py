"""From a tensor to an array."""

from __future__ import annotations

from tensorwise.engine.detectors.readers import check_readable
from tensorwise.engine.registry import method
from tensorwise.libraries.numpy.array import Array
from tensorwise.model.machine import Machine
from tensorwise.model.values.dtypes import BFLOAT16
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import Value


@method(Tensor, "numpy")
def _numpy(run: Machine, self: Tensor, *, force: Value = False) -> Value:
    if force is False:
        check_readable(run, self, self)
    result = Array(self.shape, None if self.dtype is BFLOAT16 else self.dtype)
    result.lender = self
    return result
