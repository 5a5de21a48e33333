"""Makes a code action of edits, and sees to it that none lands on text it was not made for."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lsprotocol import types

from tensorwise.base.results import Fix
from tensorwise.lsp.answers import Outdated
from tensorwise.lsp.documents import path_of
from tensorwise.lsp.server import TensorwiseServer
from tensorwise.lsp.translator import Translator
from tensorwise.lsp.trials import tried
from tensorwise.project.cache import text_digest

APPLY_FIX = "tensorwise.applyFix"
_STALE = "The code has changed since this fix was offered, so it was not applied."
_HARMFUL = "By itself this fix would not cure the fault, so it was not applied."


def register(server: TensorwiseServer) -> None:
    last: list[str] = []
    one_at_a_time = asyncio.Lock()

    @server.command(APPLY_FIX)
    async def apply_fix(title: str, edit: types.WorkspaceEdit, digests: list[str]) -> None:
        async with one_at_a_time:
            # Saving a notebook asks every cell at once for the fix that fixes them all.
            is_repeat = [title, *digests] == last
            failure = await apply(title, edit, digests)
            if failure is None:
                last[:] = [title, *digests]
            elif not is_repeat:
                server.warn(failure)

    async def apply(title: str, edit: types.WorkspaceEdit, digests: list[str]) -> str | None:
        """Why it was not applied, if it was not."""
        changes = [c for c in edit.document_changes or () if isinstance(c, types.TextDocumentEdit)]
        if not await _is_sound_alone(server, title, changes):
            return _HARMFUL
        for change, digest in zip(changes, digests, strict=True):
            uri = change.text_document.uri
            part = server.documents.part(uri)
            text = part.document.text if part else server.documents.current_text(path_of(uri))
            if _digest(text) != digest:
                return _STALE
            # The client compares this version, which covers a keystroke that is still on its way.
            change.text_document.version = part.document.version if part else None
        result = await server.workspace_apply_edit_async(
            types.ApplyWorkspaceEditParams(edit, title)
        )
        return None if result.applied else result.failure_reason or _STALE


async def _is_sound_alone(
    server: TensorwiseServer, title: str, changes: list[types.TextDocumentEdit]
) -> bool:
    """A finding's fix may have been offered on a trial with others. Else this costs no run."""
    edits = [list(it.edits) for it in changes]
    while True:
        report = await server.checker.current_report()
        translator, answers = Translator(report.texts, server.documents), server.checker.answers
        owners = {
            finding: fix.edits
            for finding in report.findings
            for fix in finding.fixes
            if fix.title == title and translator.can_place(fix)
            if [it.edits for it in translator.fix(fix)] == edits
        }
        with suppress(Outdated):
            for finding, own in owners.items():
                [left] = await tried([finding], report, answers)
                if any(fix.edits == own for fix in left.fixes):
                    return True
            return not owners


def can_create_files(server: TensorwiseServer) -> bool:
    operations = server.capability("workspace.workspace_edit.resource_operations")
    return isinstance(operations, (list, tuple)) and "create" in operations


def code_action(
    server: TensorwiseServer, fix: Fix, kind: str, translator: Translator
) -> types.CodeAction:
    """`translator` has the texts that the fix was made for. A file that it lacks is created."""
    action = types.CodeAction(title=fix.title, kind=kind)
    texts, changes = translator.texts, translator.fix(fix)
    uris = [change.text_document.uri for change in changes]
    paths = list(map(server.documents.path, uris))
    created = [types.CreateFile(path.as_uri()) for path in paths if path not in texts]
    edit = types.WorkspaceEdit(document_changes=[*created, *changes])
    if server.settings.fixes_as_commands:
        digests = [_digest(_text_of(server, uri, texts)) for uri in uris]
        action.command = types.Command(fix.title, APPLY_FIX, arguments=[fix.title, edit, digests])
    elif created or server.capability("workspace.workspace_edit.document_changes"):
        action.edit = edit
    else:
        plain = {
            change.text_document.uri: [e for e in change.edits if isinstance(e, types.TextEdit)]
            for change in changes
        }
        action.edit = types.WorkspaceEdit(changes=plain)
    return action


def _text_of(server: TensorwiseServer, uri: str, texts: Mapping[Path, str]) -> str | None:
    part = server.documents.part(uri)
    if part and server.documents.notebook(part.path):
        return part.document.text
    return texts.get(path_of(uri))


@lru_cache(maxsize=8)
def _digest(text: str | None) -> str:
    """Empty for a file that does not exist."""
    return "" if text is None else text_digest(text)
