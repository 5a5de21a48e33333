"""Code that is kept for other versions of torch, and so is right as it stands."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Iterator

from tensorwise.syntax import imports
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import members_named, variables
from tensorwise.syntax.walking import last_name, nodes_of, walk
from tensorwise_rules.edits.blocks import is_main_guard

# What a missing name or keyword raises, and what catches that among everything else.
_ABSENCES = {"ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "RuntimeError"}
_CATCH_ALL = {"Exception", "BaseException"}
_VERSION_SOURCES = (
    *("torch.__version__", "torch.version", "torch.torch_version", "torchvision.__version__"),
    *("importlib.", "importlib_metadata.", "pkg_resources.", "inspect."),
)
_INSPECTORS = ("hasattr", "getattr", "dir", "vars")
_KNOWN_PACKAGES = {"torch", "torchvision", "numpy", *sys.stdlib_module_names}
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


def is_for_other_versions(site: Site) -> bool:
    """Under a `try` or a test that may be of torch's version, or in a function used only so."""
    return _is_guarded(site, surely=False) or _is_used_only_guarded(site, set())


def is_supplied(file: ParsedFile, name: str) -> bool:
    """Whether the file puts something of its own under the name, or under a part of it."""
    targets = [target for it in nodes_of(file.tree, ast.Assign) for target in it.targets]
    supplied = [imports.dotted_name(file, it) for it in targets if isinstance(it, ast.Attribute)]
    if ("modules" in file.text or "setattr" in file.text) and _patches_by_name(file):
        texts = [it.value for it in nodes_of(file.tree, ast.Constant) if isinstance(it.value, str)]
        supplied += [name if it == name.rpartition(".")[2] else it for it in texts if it != "torch"]
    return any(it and f"{name}.".startswith(f"{it}.") for it in supplied)


def _patches_by_name(file: ParsedFile) -> bool:
    return any(
        imports.library_name(file, node) in ("sys.modules", "builtins.setattr")
        or getattr(node, "attr", None) == "setattr"  # pytest's `monkeypatch`
        for node in walk(file.tree)
    )


def _is_guarded(site: Site, surely: bool) -> bool:
    inner: ast.AST = site.node
    for node in site.ancestors:
        caught = set(_caught(site.file, node))
        if caught & _ABSENCES or (caught & _CATCH_ALL and not surely):
            return True
        for test in _tests(node, inner):
            if _tests_version(site.file, test, set()):
                return True
            if not surely and _may_test_version(site.at(test)):
                return True
        for earlier in _earlier(node, inner):
            if isinstance(earlier, ast.Assert) and _tests_version(site.file, earlier.test, set()):
                return True
            if isinstance(earlier, ast.If) and site.at(earlier).has(*_EXITS):
                if _tests_version(site.file, earlier.test, set()):
                    return True
                if not surely and isinstance(earlier.body[-1], ast.Return):
                    if _may_test_version(site.at(earlier.test)):
                        return True
        inner = node
    return False


def _caught(file: ParsedFile, node: ast.AST) -> Iterator[str]:
    kinds: list[ast.expr | None] = [handler.type for handler in getattr(node, "handlers", ())]
    for item in node.items if isinstance(node, ast.With) else ():
        if isinstance(manager := item.context_expr, ast.Call):
            if imports.dotted_name(file, manager.func) in ("contextlib.suppress", "pytest.raises"):
                kinds += manager.args
    for kind in (it for some in kinds for it in getattr(some, "elts", [some])):
        name = getattr(kind, "id", "")
        yield name if hasattr(builtins, name) else "Exception"


def _tests(node: ast.AST, inner: ast.AST) -> list[ast.expr]:
    """Those of `node` that decide whether its part `inner` runs."""
    match node:
        case ast.If() | ast.IfExp() if not is_main_guard(node.test):
            return [node.test]
        case ast.BoolOp():
            return [value for value in node.values if value is not inner]
        case ast.Match():
            return [node.subject]
        case ast.FunctionDef():  # such as `skipif`
            return [arg for it in node.decorator_list for arg in getattr(it, "args", ())[:1]]
    return []


def _earlier(node: ast.AST, inner: ast.AST) -> list[ast.stmt]:
    for block in (getattr(node, name, None) for name in ("body", "orelse")):
        if isinstance(block, list) and inner in block:
            return block[: block.index(inner)]
    return []


def _tests_version(file: ParsedFile, test: ast.AST, seen: set[ast.AST]) -> bool:
    """Directly, or through the variables, attributes and functions of the file."""
    if test in seen:
        return False
    seen.add(test)
    for node in walk(test):
        if (imports.dotted_name(file, node) or "").startswith(_VERSION_SOURCES):
            return True
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _INSPECTORS:
            if node.args and (imports.dotted_name(file, node.args[0]) or "").startswith("torch"):
                return True
        for source in _sources(file, node):
            if _tests_version(file, source, seen):
                return True
    return False


def _sources(file: ParsedFile, node: ast.AST) -> Iterator[ast.AST]:
    """What gives a name or an attribute its value, with the tests that it is assigned under."""
    bindings: list[ast.AST] = []
    if isinstance(node, ast.Name):
        bindings = variables(file).named(node.id, node).bindings
    elif isinstance(node, ast.Attribute):
        bindings = [it for it in members_named(file, node.attr) if isinstance(it.ctx, ast.Store)]
    for binding in bindings:
        if isinstance(binding, ast.FunctionDef):
            yield from (it for it in walk(binding) if isinstance(it, ast.Return))
        elif isinstance(binding, ast.expr):
            for outer in file.ancestors(binding):
                if isinstance(outer, (ast.Assign, ast.AnnAssign)) and outer.value:
                    yield outer.value
                elif isinstance(outer, ast.If):
                    yield outer.test


def _may_test_version(test: Site) -> bool:
    """The flag may come by a way that is not followed, or from another file."""
    file = test.file
    if file.memo(_inspects_a_library, file.tree):
        return True
    names = (it for it in walk(test.node) if isinstance(it, ast.Name))
    for name in names:
        for binding in variables(file).named(name.id, name).bindings:
            package = (imports.dotted_name(file, name) or "").partition(".")[0]
            if isinstance(binding, ast.alias) and package not in _KNOWN_PACKAGES:
                return True
            # A flag that is set by whether an import succeeds.
            if any(_ABSENCES.intersection(_caught(file, it)) for it in file.ancestors(binding)):
                return True
    return False


def _inspects_a_library(tree: ast.AST) -> bool:
    return any(last_name(node) in ("__version__", "hasattr") for node in walk(tree))


def _is_used_only_guarded(site: Site, seen: set[ast.AST]) -> bool:
    file, function = site.file, site.scope
    if not isinstance(function, ast.FunctionDef) or function in seen:
        return False
    uses: list[ast.expr] = [*variables(file).named(function.name, function).reads]
    if isinstance(file.parent(function), ast.ClassDef):
        uses += members_named(file, function.name)
    return bool(uses) and all(
        _is_guarded(use, surely=True) or _is_used_only_guarded(use, seen | {function})
        for use in map(site.at, uses)
    )
