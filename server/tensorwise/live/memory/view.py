"""The Tensor Memory view, worded and ready to draw. client/webviews/memory has the other side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tensorwise.base.spelling import spell_bytes
from tensorwise.live.memory.history import History
from tensorwise.live.memory.leaks import Leak
from tensorwise.live.places import name_place
from tensorwise.live.probe.memory import Survey, Totals
from tensorwise.live.probe.memory_holders import Holder, Holdings
from tensorwise.syntax.parsed import Site

KIND_NAMES = {
    "parameters": "parameters",
    "gradients": "gradients",
    "optimizer": "optimizer state",
    "activations": "saved activations",
    "other": "other tensors",
    "remainder": "unexplained",
}
_KIND_HINTS = {
    "parameters": "The weights of modules, and what optimizers update.",
    "gradients": "The .grad of each tensor that has one.",
    "optimizer": "Such as Adam's two moments for each parameter.",
    "activations": "Saved for the backward pass, and listed under the result computed from them.",
    "other": "Data, buffers, outputs, and every other tensor that a variable leads to.",
    "remainder": "Allocated, but under no variable: workspaces of libraries such as cuBLAS, "
    "rounding, values in the middle of an expression, and tensors that only C++ holds.",
}
_FIGURE_HINTS = {
    "allocated": "Held by tensors.",
    "reserved": "Allocated, and what PyTorch keeps cached.",
    "peak": "The most ever allocated.",
    "free": "Left on the device, after every process has had its share.",
}
_FOUND_HINT = "This device has no allocator figures, so this is the sum of the tensors found."

Record = dict[str, Any]


def memory_view(
    survey: Survey, history: History, leaks: Sequence[Leak], locate: Callable[[Site], object]
) -> Record:
    census = survey["census"]
    holdings = {it["device"]: it for it in census["holdings"]}
    notes = []
    if survey["refusal"]:
        notes.append(f"The holders are not shown: {survey['refusal']}.")
    elif not survey["totals"]:
        notes.append("No variable holds a tensor yet.")
    if not census["complete"]:
        notes.append("There was too much to search, so the holders may hold more than is shown.")
    if names := ", ".join(dict.fromkeys(census["sampled"])):
        notes.append(f"Searched only in part, being long and showing no new tensors: {names}.")
    if not census["saved_readable"]:
        notes.append("This version of PyTorch does not show saved activations safely.")
    return {
        "leaks": [_leak(leak, locate) for leak in leaks],
        "devices": [_device(it, holdings.get(it["device"]), history) for it in survey["totals"]],
        "notes": notes,
    }


def remainder(totals: Totals, held: Holdings | None) -> int:
    return max(totals["allocated"] - (sum(held["kinds"].values()) if held else 0), 0)


def _leak(leak: Leak, locate: Callable[[Site], object]) -> Record:
    cure = f"Call {leak.cure} on what is added to it."
    if leak.part:
        cure = f"Add only the parts that you need, detached, as in {leak.cure}."
    return {
        "path": leak.keeper["path"],
        "text": f"grows, and holds {leak.amount}. {cure}",
        "places": [
            {
                "label": name_place(site.file, site.span.line),
                "location": locate(site),
                "fixable": bool(leak.finding and leak.finding.fixes),
            }
            for site in leak.sites
        ],
    }


def _device(totals: Totals, held: Holdings | None, history: History) -> Record:
    name = totals["device"]
    stops = [(stop, stop.devices[name]) for stop in history.stops if name in stop.devices]
    last = stops[-2] if len(stops) > 1 else None
    sizes = {**(held["kinds"] if held else {}), "remainder": remainder(totals, held)}
    whole = sum(sizes.values()) or 1
    holders = held["holders"] if held else []
    unlisted = sum(sizes.values()) - sizes["remainder"] - sum(it["size"] for it in holders)
    return {
        "name": name,
        "capacity": f"of {spell_bytes(totals['capacity'])}" if totals["capacity"] else "",
        "figures": _figures(dict(totals), dict(last[1]) if last else {}),
        "since": f"Change since the stop at {last[0].place}" if last else "",
        "chart": [
            {
                "allocated": figures["allocated"],
                "reserved": figures["reserved"],
                "label": f"{stop.place}: {spell_bytes(figures['allocated'])}",
            }
            for stop, figures in stops
        ],
        "kinds": [
            {"kind": kind, "label": KIND_NAMES[kind], "hint": _KIND_HINTS[kind]}
            | {"size": spell_bytes(size), "share": size / whole}
            for kind, size in sizes.items()
            if size
        ],
        "holders": [_holder(holder, whole) for holder in holders],
        "more": f"{spell_bytes(unlisted)} in smaller holders" if unlisted else "",
    }


def _figures(now: Record, before: Record) -> list[Record]:
    figures = []
    for name, hint in _FIGURE_HINTS.items():
        if now[name] is None:
            continue
        change = 0 if before.get(name) is None else now[name] - before[name]
        sign = "+" if change > 0 else "−"
        counted = now["reserved"] is None
        figures.append(
            {
                "label": "in tensors" if counted else name,
                "hint": _FOUND_HINT if counted else hint,
                "size": spell_bytes(now[name]),
                "change": sign + spell_bytes(abs(change)) if change else "",
            }
        )
    return figures


def _holder(holder: Holder, whole: int) -> Record:
    members = holder["members"]
    hidden = holder["count"] - len(members)
    rest = spell_bytes(holder["size"] - sum(member["size"] for member in members))
    return {
        "path": holder["path"],
        "scope": holder["scope"],
        "kind": holder["kind"],
        "label": KIND_NAMES[holder["kind"]],
        "size": spell_bytes(holder["size"]),
        "share": holder["size"] / whole,
        "members": [{**member, "size": spell_bytes(member["size"])} for member in members],
        "more": f"{rest} in {hidden:,} more" if hidden else "",
    }
