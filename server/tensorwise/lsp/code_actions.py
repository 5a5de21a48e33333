"""Answers a request for code actions, working out only the kinds that it asks for."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from lsprotocol import types

from tensorwise.base.results import Fix, Report
from tensorwise.ide.assists.fix_all import fix_file, is_safely_fixable
from tensorwise.ide.assists.tensors import tensor_assists
from tensorwise.lsp import quick_fixes
from tensorwise.lsp.answers import Answers, Outdated
from tensorwise.lsp.edits import code_action
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator

_FIX_ALL = "source.fixAll.tensorwise"
_FIX_NOTEBOOK = f"notebook.{_FIX_ALL}"  # what `notebook.codeActionsOnSave` asks for
_REWRITE = types.CodeActionKind.RefactorRewrite.value

log = logging.getLogger(__name__)


def register(server: TensorwiseServer) -> None:
    options = types.CodeActionOptions([quick_fixes.KIND, _REWRITE, _FIX_ALL, _FIX_NOTEBOOK])

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        while True:
            report = await _verified_report(server)
            documents, answers = dict(server.documents), server.checker.answers
            with suppress(Outdated):
                actions = await _actions(server, answers, report, params)
                if not answers.is_outdated:
                    return actions
            # After a keystroke, edits for the old text would bear the new version.
            if server.documents != documents:
                return []


async def _actions(
    server: TensorwiseServer, answers: Answers, report: Report, params: types.CodeActionParams
) -> list[types.CodeAction]:
    uri, context = params.text_document.uri, params.context
    path = server.documents.path(uri)
    if path not in report.texts:
        return []
    actions = []
    fixes: list[tuple[Fix, str]] = []
    if not context.only or _names(context, quick_fixes.KIND):
        actions += await quick_fixes.quick_fixes(server, answers, report, uri, params.range)
    # These would light the bulb on every tensor, and annotating runs the program again.
    invoked = context.trigger_kind != types.CodeActionTriggerKind.Automatic
    if _names(context, _REWRITE) or (invoked and not context.only):
        fixes += [(it, _REWRITE) for it in await _on_tensor(server, answers, uri, params.range)]
    if kind := next((it for it in (_FIX_ALL, _FIX_NOTEBOOK) if _names(context, it)), None):
        fixes += [(it, kind) for it in await _fix_all(server, answers, report, path)]
    translator = Translator(report.texts, server.documents)
    placed = ((fix, kind) for fix, kind in fixes if translator.can_place(fix))
    return actions + [code_action(server, fix, kind, translator) for fix, kind in placed]


def _names(context: types.CodeActionContext, kind: str) -> bool:
    """Whether the request asks for this kind, or for one that includes it."""
    asked = (getattr(it, "value", it) for it in context.only or ())
    return any(not it or f"{kind}.".startswith(f"{it}.") for it in asked)


async def _verified_report(server: TensorwiseServer) -> Report:
    """A closed file has no version, and not every client says when one changes."""
    report = await server.checker.current_report()
    edited = {path for it in report.findings for fix in it.fixes for path in fix.paths}
    changed = [path for path in edited if server.documents.current_text(path) != report.texts[path]]
    if not changed:
        return report
    server.checker.replaced(changed)
    return await server.checker.current_report()


async def _on_tensor(
    server: TensorwiseServer, answers: Answers, uri: str, where: types.Range
) -> Sequence[Fix]:
    part = server.documents.part(uri)
    if part is None:
        return []
    place = part.path, *part.place(where.start)
    try:
        watches = await server.checker.watches(part.path)
        return await answers.to((tensor_assists, place), partial(tensor_assists, *place, watches))
    except Outdated:
        raise
    except Exception:
        log.exception("Looking for actions on a tensor failed in %s", part.path)
        return []


async def _fix_all(
    server: TensorwiseServer, answers: Answers, report: Report, path: Path
) -> list[Fix]:
    """Saving a notebook asks once for each cell."""
    documents = server.documents
    if path not in documents or documents[path].text != report.texts[path]:
        return []
    if not (fixable := tuple(it for it in report.findings if is_safely_fixable(it, path))):
        return []
    fix = await answers.to((fix_file, fixable), partial(fix_file, path, report))
    return [fix] if fix else []
