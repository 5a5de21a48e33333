"""Shows each assigned tensor: briefly at the end of its statement, or in full after its name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lsprotocol import types

from tensorwise.base.results import Hint, Report
from tensorwise.base.source import Source, Span
from tensorwise.base.spelling import spell_tensor
from tensorwise.ide.quiet_hints import failures, quiet_label
from tensorwise.lsp.positions import to_position
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator


def register(server: TensorwiseServer) -> None:
    latest: list[Hint | Span] = []

    def refresh_if_changed(report: Report) -> None:
        if report.provisional:
            return
        hints: list[Hint | Span] = [it for it in report.hints if it.span.path in server.documents]
        hints += failures(report.findings) if hints else ()
        if hints != latest and server.settings.inlay_hints:
            refresh(server)
        latest[:] = hints

    server.checker.listeners.append(refresh_if_changed)

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        if not server.settings.inlay_hints:
            return []
        report = await server.checker.current_report()
        translator = Translator(report.texts, server.documents)
        by_name: dict[Span, list[Hint]] = {}
        is_asked_for = translator.within(params.text_document.uri)
        for hint in report.hints:
            if is_asked_for(hint.span):
                by_name.setdefault(hint.span, []).append(hint)
        part = server.documents.part(params.text_document.uri)
        if server.settings.full_inlay_hints:
            shown = _full(by_name, translator)
        else:
            # A cell's own text has the magics that its program lacks.
            own = Source(part.path, part.document.text) if part else None
            shown = _quiet(by_name, translator, failures(report.findings), own)
        return [it for it in shown if params.range.start <= it.position <= params.range.end]


def _full(by_name: dict[Span, list[Hint]], translator: Translator) -> Iterator[types.InlayHint]:
    for span, hints in by_name.items():
        if text := label(hints):
            tooltip = "\n".join(dict.fromkeys(hint.text for hint in hints))
            position, kind = translator.range(span).end, types.InlayHintKind.Type
            yield types.InlayHint(position, f": {text}", kind, tooltip=tooltip)


def _quiet(
    by_name: dict[Span, list[Hint]], translator: Translator, failing: list[Span], own: Source | None
) -> Iterator[types.InlayHint]:
    by_line: dict[int, list[list[Hint]]] = {}
    for span in sorted(by_name):
        by_line.setdefault(by_name[span][0].last_line, []).append(by_name[span])
    for names in by_line.values():
        if text := quiet_label(names, failing):
            first = names[0][0]
            source = own or translator.source(first.span.path)
            line = translator.range(first.span).start.line + 1 + first.lines_below
            position = to_position(source, line, len(source.line(line)))
            calls = dict.fromkeys(f"{it.name}: {it.text}" for hints in names for it in hints)
            kind, tooltip = types.InlayHintKind.Type, "\n".join(calls)
            yield types.InlayHint(position, text, kind, tooltip=tooltip, padding_left=True)


def refresh(server: TensorwiseServer) -> None:
    if server.capability("workspace.inlay_hint.refresh_support"):
        server.workspace_inlay_hint_refresh(None)


def label(hints: Sequence[Hint]) -> str | None:
    """One short spelling for all that a name is bound to at one place; None if it adds nothing."""
    if all(hint.unchanged for hint in hints):
        return None
    if not any(hint.shape is not None or hint.dtype or hint.device for hint in hints):
        return None
    if len({hint.text for hint in hints}) == 1:
        return hints[0].text
    dtype = _either([hint.dtype for hint in hints])
    device = _either([hint.device for hint in hints])
    grad = all(hint.text.endswith(" grad") for hint in hints)
    return spell_tensor(dtype, _fold_shapes([hint.shape for hint in hints]), device, grad)


def _fold_shapes(shapes: Sequence[tuple[int | str, ...] | None]) -> list[str] | None:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) > 1:
        return None
    return [_either(sizes) or "?" for sizes in zip(*known, strict=True)]


def _either(values: Sequence[object]) -> str | None:
    """`64|1000` for two values. More than that, or an unknown one, would not help at a glance."""
    distinct = dict.fromkeys(values)
    return None if None in distinct or len(distinct) > 2 else "|".join(map(str, distinct))
