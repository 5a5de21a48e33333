"""The norm of each parameter's gradient, for the Model view."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .frames import callers, is_users, selected_frame
from .instances import name_of
from .isolation import loaded_torch
from .kinds import kind_of
from .module_summary import is_built, outermost, parts_of, registered
from .nan_values import quietly
from .questions import Names, question


@question
def gradient_norms(names: Names) -> list[dict[str, Any]]:
    """Of the models that the frame or its callers have a name for."""
    scopes = [names]
    for frame in (it for it in callers(selected_frame()) if is_users(it.f_code.co_filename)):
        scopes += [frame.f_locals, frame.f_globals]
    modules = {id(it): it for scope in scopes for it in list(scope.values()) if is_built(it)}
    if not modules:
        return []
    with quietly():
        return list(norms_of(modules.values()).values())


def norms_of(modules: Iterable[Any]) -> dict[int, dict[str, Any]]:
    """For each outermost one: by a trainable parameter's name, its norm, "NaN", "Inf" or None."""
    found: dict[int, dict[str, Any]] = {}
    for model in outermost(list(modules)):
        seen, norms, count = set(), {}, 0
        for module, names, _ in parts_of(model):
            for name, weight in registered(module, "_parameters"):
                if type(weight) is loaded_torch().nn.Parameter and id(weight) not in seen:
                    seen.add(id(weight))
                    count += weight.numel()
                    with suppress(RuntimeError):  # It cannot be read, or no memory is left.
                        if weight.requires_grad:
                            norms[".".join((*names, name))] = _norm(weight.grad)
        if norms:
            found[id(model)] = {"kind": name_of(type(model)), "parameters": count, "norms": norms}
    return found


def _norm(gradient: Any) -> float | str | None:
    torch = loaded_torch()
    if gradient is None:
        return None
    is_captured = gradient.is_cuda and torch.cuda.is_current_stream_capturing()
    if type(gradient) is not torch.Tensor or kind_of(gradient) is not None or is_captured:
        raise RuntimeError
    wide = gradient.dtype if gradient.element_size() > 2 else torch.float32
    norm: float = torch.linalg.vector_norm(gradient, dtype=wide).item()
    return norm if math.isfinite(norm) else "NaN" if math.isnan(norm) else "Inf"
