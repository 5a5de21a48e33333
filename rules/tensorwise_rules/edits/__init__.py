"""Builds the edits of a fix. Each leaves every other byte of the file alone."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterable, Sequence

from tensorwise.base.results import Edit, Fix
from tensorwise.base.source import Span
from tensorwise.syntax.arguments import argument_node
from tensorwise.syntax.imports import keyword_of, spelling_at
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.walking import walk

_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.List, ast.Dict)


def point(file: ParsedFile, line: int, column: int) -> Span:
    if (line, column) == (1, 0) and file.text.startswith("\ufeff"):
        column = 1  # a BOM must stay first
    return Span(file.path, line, column, line, column)


def before(site: Site, text: str) -> Edit:
    span = site.span
    return Edit(point(site.file, span.line, span.column), text)


def after(site: Site, text: str) -> Edit:
    span = site.span
    return Edit(point(site.file, span.end_line, span.end_column), text)


def surround(site: Site, opening: str, closing: str = ")") -> tuple[Edit, ...]:
    return before(site, opening), after(site, closing)


def replace_end(site: Site, old: str, new: str) -> Edit:
    """`old` is the end of its text, and lies on one line."""
    path, _, _, line, column = site.span
    return Edit(Span(path, line, column - len(old), line, column), new)


def joined(fixes: Iterable[Fix]) -> tuple[Edit, ...]:
    """Each edit once, so that two fixes may need the same import."""
    return tuple(dict.fromkeys(edit for fix in fixes for edit in fix.edits))


def merged(fixes: Sequence[Fix]) -> list[Fix]:
    """As one, under the first title."""
    return [Fix(fixes[0].title, joined(fixes), all(it.safe for it in fixes))] if fixes else []


def is_atom(site: Site) -> bool:
    """Whether `.method()` or `* 2` may follow it without parentheses."""
    return isinstance(site.node, _ATOMS)


def append(site: Site, suffix: str) -> tuple[Edit, ...]:
    """`expression` becomes `expression.suffix()`."""
    if is_atom(site):
        return (after(site, suffix),)
    return surround(site, "(", ")" + suffix)


def as_pairs(mapping: Site, head: str, index: str = "", condition: str = "") -> tuple[Edit, ...]:
    """`mapping` becomes `{head in mapping[index].items() condition}`."""
    opening, closing = ("", "") if is_atom(mapping) else ("(", ")")
    return surround(mapping, f"{{{head} in {opening}", f"{closing}{index}.items(){condition}}}")


def replace(site: Site, text: str) -> Edit:
    return Edit(site.span, text)


def grouped(site: Site) -> str:
    simple = is_atom(site) or isinstance(site.node, ast.Constant)
    return site.text if simple else f"({site.text})"


def literal(text: str) -> str:
    """As a string of Python's, whatever characters a file has put in it."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def rename_method(call: Site, name: str) -> Edit:
    assert isinstance(call.node, ast.Call) and isinstance(call.node.func, ast.Attribute)
    return replace_end(call.at(call.node.func), call.node.func.attr, name)


def arguments(call: Site) -> list[Site]:
    assert isinstance(call.node, ast.Call)
    given = [*map(call.at, call.node.args), *map(call.at, call.node.keywords)]
    return sorted(given, key=lambda site: site.span)


def _outer_end(call: Site, argument: Site) -> tuple[int, int]:
    """Where an argument ends, with any parentheses of its own."""
    file, (_, _, _, line, column) = call.file, argument.span
    last = call.span[3:]
    end = line, column
    while (line, column + 1) < last:
        character = file.line(line)[column : column + 1]
        if character in ("", "#"):
            line, column = line + 1, 0
            continue
        if character == ",":
            break
        column += 1
        if character == ")":
            end = line, column
    return end


def only_argument(call: Site, text: str) -> Edit:
    """For a call that has none."""
    return Edit(point(call.file, call.span.end_line, call.span.end_column - 1), text)


def add_keyword(call: Site, name: str, value: str, position: int | None = None) -> Edit:
    """Sets an argument, whether or not the call has it, by keyword or at `position`."""
    if written := argument_node(call.node, position, name):
        return replace(call.at(written), value)
    given = arguments(call)
    if not given:
        return only_argument(call, f"{name}={value}")
    gap = " "
    if len(given) > 1 and _starts_line(given[-1]):
        gap = call.file.newline + indentation(given[-1])
    return Edit(point(call.file, *_outer_end(call, given[-1])), f",{gap}{name}={value}")


def remove_keyword(call: Site, name: str) -> tuple[Edit, ...]:
    keyword = keyword_of(call.node, name)
    return (remove_item(call, call.at(keyword).span),) if keyword else ()


def remove_item(container: Site, item: Span) -> Edit:
    """Removes an argument of a call or an entry of a dict, with its comma."""
    file = container.file
    path, line, column, end_line, end_column = item
    rest = file.line(end_line)[end_column:]
    trailing = len(rest) - len(rest.lstrip().removeprefix(",").lstrip())
    alone = not file.line(line)[:column].strip() and not rest[trailing:]
    if alone:
        return Edit(Span(path, line, 0, end_line + 1, 0), "")
    leading = file.line(line)[:column].rstrip()
    if leading.endswith(",") and (not rest.lstrip().startswith(",") or not rest[trailing:]):
        return Edit(Span(path, line, len(leading) - 1, end_line, end_column), "")
    return Edit(Span(path, line, column, end_line, end_column + trailing), "")


def _starts_line(site: Site) -> bool:
    span = site.span
    return not site.file.line(span.line)[: span.column].strip()


def indentation(site: Site) -> str:
    return _margin(site.file, site.node.lineno)[1]


def _margin(file: ParsedFile, line: int) -> tuple[int, str]:
    """The column of a line's indentation, which starts anew after a form feed, and its text."""
    text = file.line(line)
    skipped, feed, indent = text[: len(text) - len(text.lstrip(" \t\f"))].rpartition("\f")
    return len(skipped + feed), indent


def insert_item_before(item: Site, text: str) -> Edit:
    """A new element of a list, or argument of a call, laid out like its neighbour."""
    gap = item.file.newline + indentation(item) if _starts_line(item) else " "
    return before(item, f"{text},{gap}")


def is_own_line(statement: Site) -> bool:
    """Whether a line may be put before it: not so for `elif`, or after `:` or `;`."""
    is_elif = isinstance(statement.node, ast.If) and statement.text.startswith("elif")
    return _starts_line(statement) and not is_elif


def _indent_step(statement: Site) -> str:
    for node in (statement.node, *statement.ancestors):
        body = getattr(node, "body", None)
        if isinstance(node, ast.stmt) and isinstance(body, list):
            step = indentation(statement.at(body[0]))[len(indentation(statement.at(node))) :]
            if step:
                return step
    return "    "


def lines_inside_strings(statement: Site) -> set[int]:
    """Those that continue a triple-quoted or escaped string: their margin is part of its value."""
    file = statement.file
    strings = (n for n in walk(statement.node) if isinstance(n, (ast.Constant, ast.JoinedStr)))
    return {
        line
        for string in strings
        if any(mark in file.segment(string) for mark in ('"""', "'''", "\\" + file.newline))
        for line in range(string.lineno + 1, (string.end_lineno or 0) + 1)
    }


def wrap_in_block(statement: Site, header: str) -> tuple[Edit, ...]:
    """Puts a statement, for which `is_own_line` must hold, under `header`."""
    file, node, step = statement.file, statement.node, _indent_step(statement)
    inside_text = lines_inside_strings(statement)
    indent = indentation(statement)
    start = point(file, node.lineno, _margin(file, node.lineno)[0])
    edits = [Edit(start, f"{indent}{header}{file.newline}{step}")]
    for line in range(node.lineno + 1, (node.end_lineno or 0) + 1):
        if file.line(line).strip() and line not in inside_text:
            edits.append(Edit(point(file, line, _margin(file, line)[0]), step))
    return tuple(edits)


def module_name(place: Site, module: str) -> tuple[str, tuple[Edit, ...]]:
    """What `torch` or one of its modules is called at `place`, and the import that it needs."""
    found = spelling_at(place, module)
    return (found, ()) if found else (module, (_import(place, module),))


def keyword_fixes(
    title: str, call: Site | None, name: str, value: str, position: int | None = None
) -> list[Fix]:
    """Empty unless there is a call to give the argument to. `{}` in the title stands for it."""
    if call is None or not isinstance(call.node, ast.Call):
        return []
    return [Fix(title.format(f"{name}={value}"), (add_keyword(call, name, value, position),))]


def replacing_fixes(title: str, old: Site | None, text: str) -> list[Fix]:
    """`{}` in the title stands for the text."""
    return [Fix(title.format(text), (replace(old, text),))] if old else []


def suffix_fixes(title: str, given: Site | None, suffix: str | None) -> list[Fix]:
    """`{}` in the title stands for the suffix."""
    return [Fix(title.format(suffix), append(given, suffix))] if given and suffix else []


def wrapping_fixes(title: str, given: Site | None, function: str, end: str = ")") -> list[Fix]:
    """Gives a value to a library's function, whose name there is the `{}` of the title."""
    if given is None:
        return []
    module, _, name = function.rpartition(".")
    prefix, imports = module_name(given, module)
    changes = imports + surround(given, f"{prefix}.{name}(", end)
    return [Fix(title.format(f"{prefix}.{name}"), changes)]


def swap(first: Site, second: Site) -> tuple[Edit, ...]:
    return replace(first, second.text), replace(second, first.text)


def dtype_fix(call: Site, dtype: str) -> Fix:
    torch, imports = module_name(call, "torch")
    change = add_keyword(call, "dtype", f"{torch}.{dtype}")
    return Fix(f"Create it with `dtype={torch}.{dtype}`", (*imports, change))


def registering_fix(value: Site, name: str) -> Fix:
    """Wraps a module's attribute in a class of `torch.nn`, such as `ModuleList`."""
    nn, imports = module_name(value, "torch.nn")
    is_bare = isinstance(value.node, ast.Tuple) and not value.text.startswith("(")
    opening, closing = ("([", "])") if is_bare else ("(", ")")
    changes = surround(value, f"{nn}.{name}{opening}", closing)
    if value.text in ("[]", "{}", "list()", "dict()"):
        changes = (replace(value, f"{nn}.{name}()"),)
    return Fix(f"Use `{nn}.{name}`", imports + changes)


def _import(place: Site, module: str) -> Edit:
    file, package = place.file, module.partition(".")[0]
    above = [node for node in file.tree.body if node.lineno <= place.node.lineno]
    imports = [node for node in above if isinstance(node, (ast.Import, ast.ImportFrom))]
    ordinary = [node for node in imports if getattr(node, "module", None) != "__future__"]
    related = [node for node in ordinary if package in file.segment(node)]
    if ordinary:
        line = (related or ordinary)[0].lineno
    else:
        header = [*imports, *file.tree.body[: ast.get_docstring(file.tree) is not None]]
        line = max((node.end_lineno or 0 for node in header), default=0) + 1
        if not header and file.tree.body:  # below a shebang or an encoding, or a cell's header
            first = file.tree.body[0]
            line = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
    return Edit(point(file, line, 0), f"import {package}{file.newline}")
