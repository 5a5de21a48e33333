"""Words for parameters that do not learn, and for gradients that are mishandled."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Finding, Fix
from tensorwise.live.running.health.scene import Scene, Sighting, finding, words
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk
from tensorwise_rules.edits import lines
from tensorwise_rules.queries.operands import receiver_of

_MOST_NAMED = 4
_NO_OPTIMIZER = "no optimizer has the parameters, though they get gradients"
_IDLE = {
    "unheld": _NO_OPTIMIZER,
    "unused": "no gradient came, as the loss does not depend on that part of the model",
    "unused part": "no gradient came, as the loss does not depend on that part of the model",
    "detached": "no gradient came, as the result is detached, computed under `no_grad`, or dropped",
    "no rate": "the learning rate was 0",
    "flat": "the gradients were all 0",
    "tiny": "the updates were too small for the dtype to hold",
}
_NOT_LEARNING = {
    "no rate": "its learning rate was 0",
    "zero gradient": "its gradients were all 0",
    "no gradient": "no backward pass reached its parameters",
}


def _is_explained(scene: Scene) -> bool:
    """By a loss that gives nothing to learn from."""
    lost = any(not it["recovered"] for it in scene.of("not-finite"))
    return lost or bool(scene.of("all-ignored", "one-class"))


@words("idle-optimizer")
def idle_optimizer(it: Sighting, scene: Scene) -> Iterator[Finding]:
    made, step, cause = scene.site(it["place"]), scene.site(it["step"]), it["cause"]
    is_sure = it["is_alone"] and scene.is_whole
    unheld = [layer for layer in scene.of("idle-layer") if layer["cause"] == "unheld"]
    if cause == "erased":
        message = (
            "the optimizer found no gradients at any step, though each backward pass left some: "
            "the order is `zero_grad()`, `backward()`, `step()`"
        )
        note = scene.site(it["backward"]), "the gradients are computed here"
        yield from finding("training/erased-gradients", step, message, note, is_sure=is_sure)
    elif cause == "no gradient" and unheld:
        message = (
            f"this optimizer has none of the parameters that get gradients, so {_named(unheld)} "
            "never changed: make it from the model that is trained, once that is complete"
        )
        notes = [(_definition(layer, scene), "this gets gradients") for layer in unheld[:3]]
        yield from finding("training/stale-optimizer", made, message, *notes, is_sure=is_sure)
    elif not _is_explained(scene) and (scene.is_whole or not it["is_scheduled"]):
        message = f"no step of this optimizer changed anything: {_NOT_LEARNING[cause]}"
        is_sure &= cause == "no gradient" or (cause == "no rate" and not it["is_scheduled"])
        note = step, "it steps here"
        yield from finding("run/not-learning", made, message, note, is_sure=is_sure)


@words("no-step")
def no_step(it: Sighting, scene: Scene) -> Iterator[Finding]:
    if scene.is_whole:
        message = "gradients were computed, but their optimizer never stepped, so nothing changed"
        site, note = scene.site(it["backward"]), (scene.site(it["place"]), "it is made here")
        yield from finding("training/missing-step", site, message, note, is_sure=False)


@words("idle-layer")
def idle_layers(it: Sighting, scene: Scene) -> Iterator[Finding]:
    """One finding for each reason."""
    reason = _IDLE[it["cause"]]
    alike = [other for other in scene.of("idle-layer") if _IDLE[other["cause"]] == reason]
    if it is not alike[0] or _is_explained(scene) or scene.of("idle-optimizer"):
        return
    code, site = "run/idle-parameters", _definition(it, scene)
    message = f"{_named(alike)} did not change in {it['steps']:,} steps: {reason}"
    layers = {other["path"]: _definition(other, scene) for other in alike}
    notes = [(at, f"`{path}` is made here") for path, at in layers.items()][:_MOST_NAMED]
    if reason == _NO_OPTIMIZER:
        code = "training/stale-optimizer" if it.get("is_later") else "training/untrained-module"
        site = scene.site(it.get("optimizer")) or site
        message += ". Add them to this optimizer, or freeze them with `requires_grad_(False)`"
    yield from finding(code, site, message, *notes, is_sure=False)


def _named(layers: list[Sighting]) -> str:
    paths = [f"`{path}`" for path in dict.fromkeys(it["path"] for it in layers)]
    if len(paths) > _MOST_NAMED:
        paths[_MOST_NAMED - 1 :] = [f"{len(paths) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, (", ".join(paths[:-1]), paths[-1])))


def _definition(layer: Sighting, scene: Scene) -> Site | None:
    """A class of the user's is known by its `super().__init__()`, and assigns the parameter."""
    site = scene.site(layer["place"])
    if site and receiver_of(site, "__init__"):
        members = (it for it in walk(site.scope) if isinstance(it, ast.Attribute))
        named = (site.at(it) for it in members if it.attr == layer["name"])
        return next((it for it in named if it.is_store), site)
    return site


@words("never-cleared")
def never_cleared(it: Sighting, scene: Scene) -> Iterator[Finding]:
    site, fixes = scene.site(it["place"]), []
    message = (
        "the gradients were never cleared: without `zero_grad()`, each step also applies those of "
        "all earlier batches"
    )
    if site and isinstance(site.parent, ast.Expr) and (name := receiver_of(site, "step")):
        call = f"{name.text}.zero_grad()"
        if name.is_path and not getattr(site.node, "args", ()):  # A GradScaler's has one.
            fixes = [Fix(f"Call `{call}` after the step", lines.add_after(site.statement, call))]
    yield from finding("training/missing-zero-grad", site, message, fixes=fixes)


@words("idle-clipping")
def idle_clipping(it: Sighting, scene: Scene) -> Iterator[Finding]:
    message = "this never found a gradient to clip: it belongs between `backward()` and `step()`"
    if not scene.of("idle-optimizer"):
        yield from finding(
            "training/idle-clipping", scene.site(it["place"]), message, is_sure=False
        )
