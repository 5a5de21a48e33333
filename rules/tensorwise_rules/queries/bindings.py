"""Where a variable is assigned and used, as far as the syntax of one scope tells."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from tensorwise.syntax.names import own_nodes
from tensorwise.syntax.parsed import FUNCTIONS, ParsedFile, Site
from tensorwise.syntax.resolving import members_named, position
from tensorwise.syntax.walking import nodes_of, walk


def is_same_path(node: ast.AST, path: ast.AST) -> bool:
    if isinstance(path, ast.Name):
        return isinstance(node, ast.Name) and node.id == path.id
    if isinstance(path, ast.Attribute) and isinstance(node, ast.Attribute):
        return node.attr == path.attr and is_same_path(node.value, path.value)
    if isinstance(path, ast.Subscript) and isinstance(node, ast.Subscript):
        return is_same_path(node.slice, path.slice) and is_same_path(node.value, path.value)
    return type(node) is type(path) and ast.dump(node) == ast.dump(path)


def assigned_to(value: Site) -> Site | None:
    """The first target of the assignment, annotated or not, whose whole value this is."""
    match value.parent:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return value.at(target)
    return None


def is_only_target(target: Site) -> bool:
    """Of a plain assignment."""
    return isinstance(target.parent, ast.Assign) and target.parent.targets == [target.node]


def name_given(value: Site) -> Site | None:
    """As `assigned_to`, if that is a plain name."""
    target = assigned_to(value)
    return target if target and isinstance(target.node, ast.Name) else None


def mentions(use: Site) -> list[ast.Name | ast.Attribute]:
    """Every occurrence of a name in its scope, or of `self.name` in its class, in order."""
    if isinstance(use.node, ast.Attribute):
        classes = (n for n in use.ancestors if isinstance(n, ast.ClassDef))
        paths = nodes_of(next(classes, use.scope), ast.Attribute)
        return sorted((node for node in paths if is_same_path(node, use.node)), key=position)
    return [*use.file.memo(_names, use.scope).get(getattr(use.node, "id", ""), ())]


def _names(scope: ast.AST) -> dict[str, list[ast.Name]]:
    found: dict[str, list[ast.Name]] = {}
    for name in sorted((it for it in own_nodes(scope) if isinstance(it, ast.Name)), key=position):
        found.setdefault(name.id, []).append(name)
    return found


def reads(use: Site) -> list[ast.Name | ast.Attribute]:
    return [node for node in mentions(use) if isinstance(node.ctx, ast.Load)]


def stores(use: Site) -> list[ast.Name | ast.Attribute]:
    return [node for node in mentions(use) if isinstance(node.ctx, ast.Store)]


def is_local(name: Site) -> bool:
    """To assign an outer variable would make it local, and unbound."""
    parameters = nodes_of(name.scope.args, ast.arg) if isinstance(name.scope, FUNCTIONS) else ()
    return bool(stores(name)) or any(it.arg == name.text for it in parameters)


def later_reads(use: Site) -> list[Site]:
    """Below its statement."""
    end = use.statement.node.end_lineno or 0
    return [use.at(read) for read in reads(use) if read.lineno > end]


def reads_of_value(target: Site) -> list[Site]:
    """Those of a name for which this target is the last to have assigned it."""
    uses = map(target.at, reads(target))
    return [use for use in uses if (last := last_binding(use)) and last.node is target.node]


def members_in(files: Iterable[ParsedFile], name: str) -> list[Site]:
    """Each `something.name`."""
    return [Site(file, member) for file in files for member in members_named(file, name)]


def last_binding(use: Site) -> Site | None:
    """The target that last assigned a name before `use`; for an attribute, its only assignment."""
    if not use.is_path:
        return None
    targets = stores(use)
    if isinstance(use.node, ast.Attribute):
        return use.at(targets[0]) if len(targets) == 1 else None
    start = position(use.statement.node)
    earlier = [node for node in targets if position(node) < start]
    return use.at(earlier[-1]) if earlier else None


def assigned_value(target: Site) -> Site | None:
    """The expression that a target receives, also in `a, b = x, y`."""
    parent = target.parent
    if isinstance(parent, (ast.Assign, ast.AnnAssign)) and parent.value is not None:
        return target.at(parent.value)
    if isinstance(parent, (ast.Tuple, ast.List)):
        whole = assigned_value(target.at(parent))
        if whole and isinstance(whole.node, ast.Tuple) and len(whole.node.elts) == len(parent.elts):
            pairs = zip(parent.elts, whole.node.elts, strict=True)
            return next(target.at(value) for part, value in pairs if part is target.node)
    return None


def is_read_later(expression: Site) -> bool:
    """Whether a variable in it is read further down, where a change made here would not reach."""
    names = (it for it in ast.walk(expression.node) if isinstance(it, ast.Name))
    return any(later_reads(expression.at(name)) for name in names)


def bound_value(use: Site) -> Site | None:
    """The expression that a name or an attribute was last assigned."""
    binding = last_binding(use)
    return binding and assigned_value(binding)


def parts_behind(site: Site, depth: int) -> Iterator[ast.AST]:
    """The nodes of an expression, and of what its names were assigned, `depth` assignments back."""
    for node in walk(site.node):
        yield node
        if depth and isinstance(node, ast.Name) and (value := bound_value(site.at(node))):
            yield from parts_behind(value, depth - 1)


def dominates(binding: Site, use: Site) -> bool:
    """Whether the binding's block encloses the use, so that it always runs first."""
    block = binding.statement.parent
    if isinstance(binding.statement.node, (ast.For, ast.With)):
        block = binding.statement.node
    while isinstance(block, ast.With):
        block = binding.file.parent(block)
    return any(node is block for node in use.ancestors)


def is_bound_before(name: str, place: Site) -> bool:
    """Whether a variable that exists later in this scope already does at `place`."""
    root = ast.parse(name, mode="eval").body
    scope = place.scope
    start = position(place.statement.node)
    while True:
        stores = [
            node
            for node in own_nodes(scope)
            if isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Store)
            if is_same_path(node, root)
        ]
        is_parameter = isinstance(scope, FUNCTIONS) and any(
            isinstance(node, ast.arg) and is_same_path(ast.Name(node.arg), root)
            for node in walk(scope.args)
        )
        if stores and not is_parameter and min(map(position, stores)) >= start:
            return False
        if not isinstance(root, ast.Attribute):
            return True
        root = root.value


def list_parts(use: Site) -> list[Site]:
    """What a name was last assigned, and has had appended. Empty if more was done with it."""
    if (binding := last_binding(use)) is None:
        return []
    parts = [assigned_value(binding)]
    for read in reads(use):
        if position(binding.node) < position(read) < position(use.node):
            match parent := use.file.parent(read):
                case ast.Attribute(attr="append"):
                    parts += map(use.at, getattr(use.file.parent(parent), "args", ()))
                case ast.Call(ast.Name("len")):
                    pass
                case _:
                    return []
    return list(filter(None, parts))


def is_repetition(given: Site) -> bool:
    """Whether it is, or was last assigned, a list like `[text] * n`."""
    match (bound_value(given) or given).node:
        case ast.BinOp(ast.List([_]), ast.Mult()) | ast.BinOp(op=ast.Mult(), right=ast.List([_])):
            return True
        case ast.List(items):
            return len(set(map(ast.dump, items))) == 1
        case ast.ListComp(item, [ast.comprehension(target=ast.Name(name))]):
            parts = list(walk(item))
            is_drawn = any(isinstance(part, ast.Call) for part in parts)
            return not is_drawn and all(getattr(part, "id", "") != name for part in parts)
    return False
