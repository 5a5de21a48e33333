"""A tensor is made from a Python list of NumPy arrays.

Torch reads such a list one number at a time, some hundred times slower than it copies one array.

Reported:

    import numpy as np
    frames = [np.zeros((64, 64)) for _ in range(32)]
    batch = torch.tensor(frames)

Instead:

    import numpy as np
    frames = [np.zeros((64, 64)) for _ in range(32)]
    batch = torch.tensor(np.stack(frames))

The fix is unsafe: `np.stack` refuses an empty list.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.data import ArraysListed
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import quoted, written_for


@rule("perf/tensor-from-arrays", Severity.INFO)
def check(listed: ArraysListed) -> Iterator[Complaint]:
    site = listed.where.site
    data = written_for(site, listed.data)
    if data is None or not isinstance(site.node, ast.Call):
        return
    yield Complaint(
        f"{quoted(data, 'this')} is a list of arrays, which torch copies one number at a time",
        fixes=edits.wrapping_fixes("Join them with `{}` first", data, "numpy.stack"),
    )
