"""The Model view and its code lens. client/webviews/model has the other side."""

from __future__ import annotations

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from tensorwise.base.results import Report
from tensorwise.live.bridge import Unanswered
from tensorwise.live.running.last import STORE, load
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator

if TYPE_CHECKING:
    from tensorwise.ide.overview.table import Model

MODELS = "tensorwise/model/models"
OUTDATED = "tensorwise/model/outdated"
SHOW = "tensorwise.showModel"

log = logging.getLogger(__name__)


def register(server: TensorwiseServer) -> None:
    is_watched = False

    def outdate(news: object) -> None:
        nonlocal is_watched
        if is_watched:
            server.protocol.notify(OUTDATED)
        is_watched = False

    server.checker.listeners.append(outdate)
    server.bridge.on_selected.append(outdate)

    @server.feature(MODELS)
    async def models(params: Any) -> dict[str, object]:
        """`line`, from 0, picks the model that is shown first."""
        from tensorwise.ide.overview.table import overview

        nonlocal is_watched
        is_watched = True
        part, path = server.documents.part(params.uri), server.documents.path(params.uri)
        sizes = {name: size for name, size in params.sizes if type(size) is int and size > 0}
        found = await server.worker.run(partial(overview, path, sizes))
        line = params.line + 1 + (part.lines_above if part else 0)
        places = ([span[:2] for span in (it.span, *it.places)] for it in found.models)
        translator = Translator(found.texts, server.documents)
        readings, source = await _readings(server, {path, *found.texts})
        return {
            "models": [_view(it, translator, readings, source) for it in found.models],
            "chosen": next((at for at, own in enumerate(places) if (path, line) in own), 0),
        }


def lenses(report: Report, translator: Translator, uri: str) -> list[types.CodeLens]:
    """From what the ordinary analysis has seen. Nothing is weighed until one is clicked."""
    spans = {span.line: span for span in sorted(report.models) if translator.within(uri)(span)}
    return [
        types.CodeLens(it, types.Command("Show Model", SHOW, arguments=[uri, it.start.line]))
        for it in map(translator.range, spans.values())
    ]


async def _readings(server: TensorwiseServer, files: set[Path]) -> tuple[list[Any], str]:
    """Gradient norms: of the paused program, or else of the last run of one of these files."""
    if server.bridge.frame is not None:
        try:
            return await server.bridge.ask("gradient_norms"), "At this stop"
        except Unanswered as reason:
            log.info("No gradients: %s", reason)
    runs = [run for run in map(load, STORE.entries()) if run and not files.isdisjoint(run.places)]
    return max(runs, key=lambda it: it.ended).gradients if runs else [], "In the last run"


def _view(model: Model, translator: Translator, readings: list[Any], source: str) -> object:
    from tensorwise.ide.overview.memory import setting
    from tensorwise.live.gradient_flow import flow, reading_for

    cells: dict[str, Any] = {}
    verdict = None
    if reading := reading_for(model, readings):
        cells, verdict = flow(model, reading)
        step = f", at step {reading['step']:,}" if reading.get("step") else ""
        verdict = f"{source}{step}: {verdict[0].lower()}{verdict[1:]}"
    layers = [
        {
            "name": it.name,
            "kind": it.kind,
            "depth": it.depth,
            "location": translator.location(it.span if it.depth else model.span),
            "output": it.shape,
            "parameters": it.parameters,
            "status": it.status,
            "activations": it.activations,
            "gradient": cells.get(it.name),
        }
        for it in model.layers
    ]
    words = {"setting": setting(model.memory | {"batch_size": None}), "gradients": verdict}
    return {"name": model.name, "layers": layers, "memory": model.memory, **words}
