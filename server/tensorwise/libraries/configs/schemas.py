"""Fields with annotations, by which OmegaConf, pydantic and their like convert values."""

from __future__ import annotations

import ast
from collections.abc import Callable

from tensorwise.engine.language import imports
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, items_of, map_items
from tensorwise.model.values.dims import assumed, assumptions_of
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Class
from tensorwise.model.values.unknown import UNKNOWN, Value
from tensorwise.syntax.parsing import parse
from tensorwise.syntax.walking import last_name

Nest = Callable[[Class, Value], Value]  # makes a value fit a field whose type is the user's class
_SCALARS: dict[str, type] = {"int": int, "float": float, "str": str, "bool": bool}
_SCALARS |= {
    f"{sign}{kind.__name__.title()}": kind
    for kind in (int, float)
    for sign in ("Positive", "NonNegative")
}


class Annotation:
    def __init__(self, owner: Class, node: ast.expr) -> None:
        self.owner = owner
        self.node = node = _unwrapped(node)
        head = node.value if isinstance(node, ast.Subscript) else node
        self.name: str = last_name(head)

    def user_class(self, run: Machine) -> Class | None:
        if self.owner.site is None or not isinstance(self.node, ast.Name):
            return None
        found = imports.module_at(run, self.owner.site.file.path).find(run, self.name)
        return found if isinstance(found, Class) and found.site else None

    def fit(self, run: Machine, value: Value, nest: Nest) -> Value:
        """Unknown where the libraries differ, or reject it."""
        if value is None or self.name in ("Any", "Literal", "object"):
            return value
        if self.name in _SCALARS:
            return _converted(value, _SCALARS[self.name])
        if (cls := self.user_class(run)) is not None:
            return UNKNOWN if cls.inherits("enum.Enum") and kind_of(value) else nest(cls, value)
        kind, items = self.name.lower(), items_of(value)
        parts = getattr(self.node, "slice", None)
        inner = [Annotation(self.owner, it) for it in getattr(parts, "elts", [parts]) if it]
        inner = [it for it in inner if not isinstance(it.node, ast.Constant)]
        if kind in ("list", "tuple", "sequence") and items is not None:
            if len({it.name for it in inner}) > 1:
                items = map_items(lambda item: UNKNOWN, items)
            elif inner:
                items = map_items(lambda item: inner[0].fit(run, item, nest), items)
            return items if kind == "tuple" else List(items)
        if kind in ("dict", "mapping"):
            if not isinstance(value, Dict) or len(inner) != 2:
                return value
            known = {key: inner[1].fit(run, it, nest) for key, it in value.entries.known.items()}
            return Dict(known, value.entries.others)
        return value if self.name == "Path" and isinstance(value, str) else UNKNOWN


def _unwrapped(node: ast.expr) -> ast.expr:
    match node:
        case ast.Constant(value=str() as text):
            try:
                return _unwrapped(getattr(parse(text).body[0], "value", ast.Tuple([])))
            except (SyntaxError, ValueError, IndexError):
                return node
        case ast.BinOp(left=inner, right=ast.Constant(value=None)):
            return _unwrapped(inner)
        case ast.Subscript(value=ast.Name(id="Optional") | ast.Attribute(attr="Optional")):
            return _unwrapped(node.slice)
    return node


def _converted(value: Value, kind: type) -> Value:
    if kind_of(value) in (kind, None):
        return value
    if kind is bool or isinstance(value, bool) or not isinstance(value, (int, float, str)):
        return UNKNOWN
    try:
        result = kind(value)
    except (ValueError, OverflowError):
        return UNKNOWN
    is_exact = not isinstance(value, float) or result == value
    return assumed(result, assumptions_of(value)) if is_exact else UNKNOWN


def annotation_of(cls: Value, field: Value) -> Annotation | None:
    owners = cls.mro if isinstance(cls, Class) else ()
    written = ((it, node) for it in owners for name, node in it.annotations if name == field)
    return next((Annotation(*it) for it in written), None)
