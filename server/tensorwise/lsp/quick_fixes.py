"""What is offered on a finding: its fixes, then ignoring it, then turning its rule off."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path

from lsprotocol import types

from tensorwise.base.results import Fix, Report
from tensorwise.base.source import Source
from tensorwise.ide.assists.disabling import disable_rule
from tensorwise.ide.assists.ignoring import ignore_on_line
from tensorwise.lsp.answers import Answers, Outdated
from tensorwise.lsp.documents import is_unsaved
from tensorwise.lsp.edits import can_create_files, code_action
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator
from tensorwise.lsp.trials import tried
from tensorwise.project.settings import CONFIG_NAME
from tensorwise.syntax.parsed import ParsedFile

KIND = types.CodeActionKind.QuickFix.value
_ACTIONS_AT_A_TIME = 50  # before other requests have their turn


async def quick_fixes(
    server: TensorwiseServer, answers: Answers, report: Report, uri: str, where: types.Range
) -> list[types.CodeAction]:
    translator = Translator(report.texts, server.documents)
    path, is_asked_for = server.documents.path(uri), translator.within(uri)
    findings = [
        finding
        for finding in report.findings
        if is_asked_for(finding.span) and _touch(translator.range(finding.span), where)
    ]
    if not findings:
        return []
    findings = await tried(findings, report, answers)
    predicted = [finding for finding in findings if not finding.happened]
    file = await answers.to((ParsedFile, path), lambda *_: ParsedFile(path, report.texts[path]))
    config = await _config_file(server, answers, path)
    config_text = server.documents.current_text(config) if config else None
    texts = report.texts | ({config: config_text} if config and config_text is not None else {})

    placing = Translator(texts, server.documents)

    silencers = {ignore_on_line(file, finding): finding for finding in predicted}
    if config and (config in texts or (can_create_files(server) and not config.exists())):
        source = Source(config, config_text or "")
        by_code = {finding.code: finding for finding in predicted}
        silencers |= {_turn_off(source, code): finding for code, finding in by_code.items()}
    offers = [(it, fix, fix is it.fixes[0]) for it in findings for fix in it.fixes]
    offers += [(finding, fix, False) for fix, finding in silencers.items() if fix]
    actions, diagnostic = [], cache(translator.finding)
    for number, (finding, fix, is_first) in enumerate(offers, 1):
        with suppress(ValueError):  # a notebook's cells cannot take it
            actions.append(made := code_action(server, fix, KIND, placing))
            made.diagnostics, made.is_preferred = [diagnostic(finding)], is_first
        if number % _ACTIONS_AT_A_TIME == 0:
            await asyncio.sleep(0)
            if answers.is_outdated:
                raise Outdated
    return actions


async def _config_file(server: TensorwiseServer, answers: Answers, path: Path) -> Path | None:
    """The one that applies, else a new one at the top of the workspace or beside the file."""
    if is_unsaved(path) or path.parent == Path(server.settings.examples):
        return None
    found, roots = await answers.to(
        (CONFIG_NAME, path), lambda it, _: (it.configuration.file_for(path), it.roots)
    )
    folder = next((folder for folder in path.parents if folder in roots), path.parent)
    return found or folder / CONFIG_NAME


def _turn_off(config: Source, code: str) -> Fix | None:
    edit = disable_rule(config, code)
    return Fix(f"Turn {code} off in {CONFIG_NAME}", (edit,)) if edit else None


def _touch(first: types.Range, second: types.Range) -> bool:
    return first.start <= second.end and second.start <= first.end
