"""The allocators' figures, read without initialising a device or creating a context."""

from __future__ import annotations

import sys
from typing import TypedDict

from .halting import editors_path
from .isolation import is_tensor, loaded_torch, too_old, unobserved
from .kinds import is_in_bad_fork
from .memory_holders import Census, take_census
from .memory_scopes import program_scopes
from .memory_tensors import blocks_of
from .questions import Names, question


class DeviceMemory(TypedDict):
    """None where the device does not tell. MPS keeps no peak."""

    device: str
    allocated: int
    reserved: int | None
    peak: int | None
    capacity: int | None


class Totals(DeviceMemory):
    free: int | None


class Survey(TypedDict):
    totals: list[Totals]
    census: Census
    files: list[str]  # the user's that are loaded, by the editor's paths
    library_calls: list[str]  # the functions of libraries that are under way
    refusal: str | None  # why nothing was searched


@question
def memory(names: Names) -> object:
    return [*_caching_allocator("cuda"), *_caching_allocator("xpu"), *_mps_in_use(names)]


@question
def memory_survey(_names: Names) -> Survey:
    scopes = program_scopes()
    census = take_census(scopes)
    found = {it["device"]: sum(it["kinds"].values()) for it in census["holdings"]}
    known = (*_caching_allocator("cuda"), *_caching_allocator("xpu"))
    totals = {it["device"]: Totals(**it, free=_free(it)) for it in known}
    for device in sorted(found.keys() - totals.keys(), key=lambda name: (name == "cpu", name)):
        totals[device] = _without_statistics(device, found[device])
    return Survey(
        totals=list(totals.values()),
        census=census,
        files=list(dict.fromkeys(editors_path(scope.file) for scope in scopes if scope.users)),
        library_calls=[scope.function for scope in scopes if scope.function and not scope.users],
        refusal=too_old(),
    )


@question
def memory_summaries(_names: Names) -> list[str]:
    # Without a device, `memory_summary` would initialise CUDA.
    indices = [_index(figures) for figures in _caching_allocator("cuda")]
    return [sys.modules["torch.cuda"].memory_summary(index) for index in indices]


def _caching_allocator(kind: str) -> list[DeviceMemory]:
    """One record for each device on which this process has ever reserved memory."""
    backend = sys.modules.get(f"torch.{kind}")
    if backend is None or not hasattr(backend, "memory_stats") or not backend.is_initialized():
        return []
    devices = []
    for index in range(backend.device_count()):
        figures = backend.memory_stats(index)
        reserved = figures.get("reserved_bytes.all.current", 0)
        if reserved or figures.get("reserved_bytes.all.peak", 0):
            devices.append(
                DeviceMemory(
                    device=f"{kind}:{index}",
                    allocated=figures["allocated_bytes.all.current"],
                    reserved=reserved,
                    peak=figures["allocated_bytes.all.peak"],
                    # Not `mem_get_info`, which switches to the device and fails on a broken one.
                    capacity=backend.get_device_properties(index).total_memory,
                )
            )
    return devices


def _mps_in_use(names: Names) -> list[DeviceMemory]:
    """As far as the selected frame's own tensors show."""
    if too_old() or not hasattr(getattr(loaded_torch(), "_C", None), "_mps_currentAllocatedMemory"):
        return []
    with unobserved():
        blocks = [block for it in list(names.values()) if is_tensor(it) for block in blocks_of(it)]
    devices = {block.device for block in blocks}
    return [figures for device in devices if (figures := _mps(device))]


def _mps(device: str) -> DeviceMemory | None:
    """MPS cannot be asked whether it has started, but a tensor on it shows that it has."""
    mps = sys.modules.get("torch.mps")
    if mps is None or not device.startswith("mps") or is_in_bad_fork("mps"):
        return None
    return DeviceMemory(
        device=device,
        allocated=mps.current_allocated_memory(),
        reserved=mps.driver_allocated_memory(),
        peak=None,
        capacity=mps.recommended_max_memory() if hasattr(mps, "recommended_max_memory") else None,
    )


def _index(figures: DeviceMemory) -> int:
    return int(figures["device"].partition(":")[2])


def _free(figures: DeviceMemory) -> int | None:
    """Asking needs a context on the device, which reserved memory proves."""
    if not figures["reserved"]:
        return None
    kind = figures["device"].partition(":")[0]
    backend = sys.modules[f"torch.{kind}"]
    try:
        if kind == "cuda" and backend.is_current_stream_capturing():
            return None
        return int(backend.mem_get_info(_index(figures))[0])
    except (RuntimeError, AttributeError):  # A broken context, or a device that cannot tell.
        return None


def _without_statistics(device: str, found: int) -> Totals:
    if figures := _mps(device):
        capacity, reserved = figures["capacity"], figures["reserved"] or 0
        return Totals(**figures, free=capacity and max(capacity - reserved, 0))
    return Totals(
        device=device, allocated=found, reserved=None, peak=None, capacity=None, free=None
    )
