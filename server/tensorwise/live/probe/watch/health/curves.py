"""The loss of every round, and the gradient norm and the memory of those that are looked at."""

from __future__ import annotations

import math
import mmap
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...instances import own_fields
from ...isolation import Tensor, loaded_torch
from .reading import ACCELERATORS, gradient_of, is_real, parameters_of
from .taps import Names

MOST_POINTS = 512
_MOST_PENDING, _MOST_ACCUMULATED = 1024, 128
_SPELLED = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}


class Curve:
    """Each point is the mean of `stride` values, which doubles when there are too many."""

    def __init__(self) -> None:
        self.points: list[tuple[int, float]] = []
        self._stride, self._count, self._total, self._step = 1, 0, 0.0, 0

    def add(self, step: int, value: float) -> None:
        self._count += 1
        self._total += value
        self._step = step
        if self._count == self._stride:
            self.points.append((step, self._total / self._count))
            self._count, self._total = 0, 0.0
            if len(self.points) == MOST_POINTS:
                pairs = zip(self.points[::2], self.points[1::2])
                self.points = [(late[0], (early[1] + late[1]) / 2) for early, late in pairs]
                self._stride *= 2

    def plain(self) -> list[tuple[int, float | str]]:
        rest = [(self._step, self._total / self._count)] if self._count else []
        return [(step, _SPELLED.get(str(it), it)) for step, it in self.points + rest]


class Curves:
    def __init__(self, on_bad_loss: Callable[[int, Tensor | None], None]) -> None:
        self.loss, self.gradient_norm, self.memory = Curve(), Curve(), Curve()
        self.first_loss: float | None = None
        self.last_loss = self.last_finite_loss = 0.0
        self.has_scaler = self.is_on_gpu = self._counts_steps = False
        self.bad_losses = 0
        self._on_bad_loss = on_bad_loss
        self.total: float | None = None  # of the losses since the last step
        self._unscaled: Tensor | None = None
        # Reading a GPU's loss would wait for it. So it queues, and so does what must follow it.
        self._pending: list[tuple[Callable[..., None], int, Tensor | None]] = []

    def on_scale(self, names: Names) -> None:
        if own_fields(names["self"]).get("_enabled"):
            self.has_scaler = True
            with loaded_torch()._C.DisableTorchFunction():
                self._unscaled = _detached_scalar(names["outputs"])

    def on_update(self, _names: Names) -> None:
        """The scaler may have skipped the step."""
        self._unscaled = None
        self.forget_losses()
        if not self._counts_steps:
            self.loss = Curve()

    def on_backward(self, root: Any, step: int) -> None:
        loss, self._unscaled = self._unscaled, None
        with loaded_torch()._C.DisableTorchFunction():
            if not _is_scalar(root):
                return
            if root.is_cpu:
                self._then(self.add_loss, step, (root if loss is None else loss).item(), root)
            elif (loss := _detached_scalar(root if loss is None else loss)) is not None:
                self.is_on_gpu = True
                self._pending.append((self.add_loss, step, loss))
                if self.first_loss is None or len(self._pending) > _MOST_PENDING:
                    self.read_pending(root)

    def end_round(self, number: int) -> None:
        self._then(self._plot, number)

    def forget_losses(self) -> None:
        self._then(self._plot, 0)

    def _then(self, action: Callable[..., None], step: int, *arguments: Any) -> None:
        if self._pending and not arguments:
            self._pending.append((action, step, None))
        else:
            action(step, *arguments)

    def read_pending(self, root: Tensor | None = None) -> None:
        """`root` has the graph of the last."""
        pending, self._pending = self._pending, []
        with suppress(RuntimeError):  # The device has failed, which the program will hear.
            for entry in pending:
                action, step, loss = entry
                graph = root if entry is pending[-1] else None
                action(step) if loss is None else action(step, loss.item(), graph)

    def add_loss(self, step: int, loss: float, root: Tensor | None) -> None:
        self.total = loss if self.total is None else self.total + loss
        self.last_loss = loss
        if math.isfinite(loss):
            self.last_finite_loss = loss
        else:
            self.bad_losses += 1
            if self.bad_losses == 1:
                self._on_bad_loss(step, root)
        if self.first_loss is None:
            self.first_loss = loss

    def _plot(self, number: int) -> None:
        if number and self.total is not None:
            self.loss.add(number, self.total)
        self.total = None

    def count_steps(self) -> None:
        """In place of backward passes, of which those so far have all gone into the first step."""
        self.read_pending()
        earlier = [loss for _, loss in self.loss.points]
        if 0 < len(earlier) <= _MOST_ACCUMULATED:
            self.total = sum(earlier, self.total or 0.0)
        self.loss, self.memory, self._counts_steps = Curve(), Curve(), True

    def add_gradient_norm(self, optimizer: Any, step: int) -> None:
        gradients: list[Any] = [gradient_of(it) for _, it in parameters_of(optimizer)]
        gradients = list(filter(is_real, gradients))
        torch = loaded_torch()
        with suppress(RuntimeError):  # No memory is left.
            wide = (it.dtype if it.element_size() > 2 else torch.float32 for it in gradients)
            norms = [torch.linalg.vector_norm(it, dtype=to) for it, to in zip(gradients, wide)]
            if norms:
                self.gradient_norm.add(step, math.hypot(*(norm.item() for norm in norms)))

    def add_memory(self, step: int) -> None:
        if size := memory_in_use():
            self.memory.add(step, size)

    def series(self) -> dict[str, object]:
        curves = {"loss": self.loss, "gradient_norm": self.gradient_norm, "memory": self.memory}
        return {name: points for name, curve in curves.items() if (points := curve.plain())}


def _is_scalar(value: Any) -> bool:
    torch = loaded_torch()
    if type(value) is not torch.Tensor or torch._C._len_torch_dispatch_stack():
        return False
    return bool(value.numel() == 1 and value.is_floating_point())


def _detached_scalar(value: Any) -> Tensor | None:
    if not _is_scalar(value) or not (value.is_cpu or value.device.type in ACCELERATORS):
        return None
    is_captured = value.is_cuda and loaded_torch().cuda.is_current_stream_capturing()
    return None if is_captured else value.detach()


def memory_in_use() -> int:
    """By tensors on the GPU if there are any, and else by the process, without mapped files."""
    cuda = loaded_torch().cuda
    if cuda.is_initialized() and (size := cuda.memory_allocated()):
        return int(size)
    with suppress(OSError), open("/proc/self/statm", "rb") as file:
        _, resident, shared, *_ = map(int, file.read().split())
        return (resident - shared) * mmap.PAGESIZE
    if sys.platform == "darwin":  # Only the peak can be had, which shows growth as well.
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 0
