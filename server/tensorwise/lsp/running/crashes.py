"""Puts a crash's fixes above its line, and has the editor open the debugger's explanation."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from lsprotocol import types

from tensorwise.base.results import Finding, Report, Severity
from tensorwise.lsp import model_view
from tensorwise.lsp.answers import Outdated
from tensorwise.lsp.debugging.reproduction import has_script
from tensorwise.lsp.quick_fixes import quick_fixes
from tensorwise.lsp.running import last_run, tracebacks
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator

CRASHES = "tensorwise/debug/crashes"

_DEBUGGERS = "crash "  # and the session: an overlay's name
_MOST_FIXES = 2
# The editor drops a plain space after an icon.
_REPRODUCE = types.Command("Create Minimal Reproduction", "tensorwise.createReproduction")
_RUN_AGAIN = types.Command("$(play)\xa0Explain: Run with Tensorwise", "tensorwise.runAgain")


def register(server: TensorwiseServer) -> None:
    latest: dict[str, Finding] = {}

    def crashes() -> dict[str, Finding]:
        """By the name of their overlay."""
        return {
            name: report.findings[0]
            for name, report in server.checker.overlays.reports.items()
            if name in (last_run.OVERLAY, tracebacks.OVERLAY) or name.startswith(_DEBUGGERS)
            if report.findings and report.findings[0].severity is Severity.ERROR
        }

    def tell(report: Report) -> None:
        now = crashes()
        if now == latest or not server.settings.shows_runs:
            return
        stops = {name: it for name, it in now.items() if name.startswith(_DEBUGGERS)}
        before = {(name, it.message) for name, it in latest.items()}
        new = next((it for name, it in stops.items() if (name, it.message) not in before), None)
        fresh = new and Translator(report.texts, server.documents).location(new.span)
        is_reproducible = any(has_script(server, name) for name in now)
        latest.clear()
        latest.update(now)
        server.protocol.notify(CRASHES, {"reproducible": is_reproducible, "fresh": fresh})
        server.workspace_code_lens_refresh(None)

    server.checker.listeners.append(tell)

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    async def code_lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
        while server.settings.shows_runs:
            with suppress(Outdated):
                return await lenses_of(params.text_document.uri)
        return []

    async def lenses_of(uri: str) -> list[types.CodeLens]:
        report = await server.checker.current_report()
        translator, answers = Translator(report.texts, server.documents), server.checker.answers
        lenses = model_view.lenses(report, translator, uri)
        # Of several on one line, as from two ranks or from a run and the debugger, the last.
        for name, crash in {it.span[:2]: (name, it) for name, it in crashes().items()}.values():
            if not translator.within(uri)(crash.span):
                continue
            where, alone = translator.range(crash.span), replace(report, findings=[crash])
            fixes = (await quick_fixes(server, answers, alone, uri, where))[:_MOST_FIXES]
            commands = [_applying(it.command) for it in fixes if it.command]
            commands += [_REPRODUCE] * has_script(server, name)
            commands += [_RUN_AGAIN] * (name == tracebacks.OVERLAY)
            lenses += [types.CodeLens(where, command) for command in commands]
        return lenses


def _applying(fix: types.Command) -> types.Command:
    title = f"$(lightbulb)\xa0Fix: {fix.title.replace('`', '')}"
    return types.Command(title, fix.command, arguments=fix.arguments)
