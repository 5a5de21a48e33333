"""Edits that put code under a `with` block, or take it out of one."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Edit, Fix
from tensorwise.base.source import Span
from tensorwise.syntax.names import loaded_names
from tensorwise.syntax.parsed import Site
from tensorwise_rules import edits


def unwrap(block: Site) -> tuple[Edit, ...]:
    """Drops a one-line `with` header and dedents its body. No edit if the layout is unusual."""
    node, file = block.node, block.file
    assert isinstance(node, ast.With)
    body = block.at(node.body[0])
    item = node.items[0]
    _, _, _, end_line, end = block.at(item.optional_vars or item.context_expr).span
    rest = file.line(end_line)[end:].strip()
    comment = rest[1:].lstrip()
    if len(node.items) > 1 or end_line > node.lineno or rest[:1] + comment[:1] not in (":", ":#"):
        return ()
    inner, outer = edits.indentation(body), edits.indentation(block)
    header = Span(file.path, node.lineno, 0, node.lineno + 1, 0)
    changes = [Edit(header, comment and outer + comment + file.newline)]
    inside_text = edits.lines_inside_strings(block)
    for line in range(node.lineno + 1, (node.end_lineno or 0) + 1):
        if file.line(line).startswith(inner) and line not in inside_text:
            changes.append(Edit(Span(file.path, line, 0, line, len(inner) - len(outer)), ""))
    return tuple(changes)


def is_main_guard(test: ast.AST) -> bool:
    """`__name__ == "__main__"`, which makes nothing conditional."""
    return "__name__" in loaded_names(test)


def managers(site: Site) -> Iterator[ast.expr]:
    """The context managers and the decorators around it, innermost first."""
    for node in site.ancestors:
        if isinstance(node, ast.With):
            yield from (item.context_expr for item in node.items)
        yield from getattr(node, "decorator_list", ())


def under(statement: Site, mode: str, what: str) -> list[Fix]:
    """Puts a statement under one of torch's modes, such as `no_grad`."""
    # A mode that is on at a `yield` stays on for the code that takes the item.
    if not edits.is_own_line(statement) or statement.has(ast.Yield, ast.YieldFrom, ast.Await):
        return []
    torch, imports = edits.module_name(statement, "torch")
    header = f"with {torch}.{mode}():"
    return [Fix(f"{what} under `{header}`", imports + edits.wrap_in_block(statement, header))]
