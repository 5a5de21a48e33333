"""What the kind of machine decides in a program. Mostly, that is only where its tensors are.

Each test of the machine is followed to the code that it guards. What is not recognised on the way
is taken to decide more, so a mistake here costs time.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import partial

from tensorwise.base.source import Located
from tensorwise.syntax.gpu_switches import gpu_switches
from tensorwise.syntax.imports import dotted_name, library_name
from tensorwise.syntax.names import loaded_names
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import members_named
from tensorwise.syntax.walking import last_name, nodes_of, walk

_KINDS = ("cuda", "mps", "cpu")
_QUESTIONS = "is_available is_built device_count get_device is_cuda is_mps is_cpu".split()
_ACCELERATOR = "current_accelerator"  # a device, or None where there is none
_HINTS = ("pin_memory", "non_blocking")  # keywords that change only the speed
_ASIDES = tuple(
    """builtins.print builtins.str builtins.round logging. warnings. sys.exit torch.cuda. torch.mps.
    torch.backends. torch.accelerator. torch.manual_seed torch.set_float32""".split()
)


class Sway(IntEnum):
    NOTHING = 0
    ONE_DEVICE = 1  # it is chosen in one place, so what is together on one GPU is so on any
    PLACEMENT = 2  # which puts everything on the CPU when there is no GPU
    MORE = 3


def sway(files: Sequence[ParsedFile]) -> Sway:
    # These come last, when it is known which code runs only where there is a GPU.
    answers = _reads(files, _ACCELERATOR)
    flags = (name for file in files for name in file.memo(gpu_switches, file.tree))  # on with a GPU
    answers += (site for name in (*_QUESTIONS, *flags) for site in _reads(files, name))
    answers += _tests_of_devices(files)
    followed: set[str] = set()
    found: dict[ast.AST, Sway] = {}
    others: list[Site] = []  # harmless only within a choice, which is judged as a whole
    while answers:
        answer = answers.pop()
        node, file = answer.node, answer.file
        names: list[str] = []
        match user := answer.parent:
            case _ if found.keys() & answer.ancestors:
                pass
            case ast.BoolOp() | ast.UnaryOp() | ast.Compare() if _computes_nothing(file, user):
                answers.append(answer.at(user))
            case ast.Call(func) if func is node:
                answers.append(answer.at(user))
            case ast.IfExp(test, ast.Constant(bool()), ast.Constant(bool())) if test is node:
                answers.append(answer.at(user))
            case ast.If(test) | ast.IfExp(test) if test is node:
                found[user] = _of_choice(file, user)
                if found[user] is Sway.ONE_DEVICE and _reads_parameter(answer.at(user)):
                    found[user] = Sway.PLACEMENT  # each call may choose otherwise
                names = [name for it in walk(user) if (name := _figure_bound(file, it))]
            case ast.Assign([ast.Name(name) | ast.Attribute(attr=name)]):
                names = [name]
            case ast.Call() | ast.FormattedValue() if _is_printed(answer):
                pass
            case _ if not isinstance(user, ast.keyword) or user.arg not in _HINTS:
                others.append(answer)
        answers += (site for name in names if name not in followed for site in _reads(files, name))
        followed.update(names)
    if any(found.keys().isdisjoint(it.ancestors) for it in others):
        return Sway.MORE
    chains = [it for node, it in found.items() if it and not _continues(node, found)]
    return max(*chains, Sway.PLACEMENT) if len(chains) > 1 else max(chains, default=Sway.NOTHING)


def _tests_of_devices(files: Sequence[ParsedFile]) -> Iterator[Site]:
    names = {"device", "type"}  # a tensor's, and a device's
    for file in files:
        for constant in filter(_names_device, nodes_of(file.tree, ast.Constant)):
            site = Site(file, constant)
            while isinstance(outer := site.parent, ast.expr) and _is_device(file, outer, True):
                site = site.at(outer)
            if isinstance(outer, ast.Call) and last_name(outer.func) == "startswith":
                yield site.at(outer)
            elif isinstance(outer, (ast.Compare, ast.MatchValue, ast.Dict)):
                yield site
            elif isinstance(outer, ast.Assign):
                names.add(last_name(outer.targets[0]))
    for site in (site for name in names for site in _reads(files, name)):
        match site.parent:
            case ast.Compare(ops=[ast.Is() | ast.IsNot()]):
                pass
            case ast.Compare() | ast.Subscript(slice=ast.Name() | ast.Attribute()):
                yield site
            case ast.Attribute(attr="index"):
                yield site


def _reads(files: Sequence[ParsedFile], name: str) -> list[Site]:
    """Of any variable or member of that name, but for torch's `cuda` and a tensor's."""
    found: list[Site] = []
    for file in (it for it in files if name in it.text):
        nodes: list[Located] = [it for it in nodes_of(file.tree, ast.Name) if it.id == name]
        imports = nodes_of(file.tree, ast.ImportFrom)
        nodes += (it for it in imports if any(a.name == name and a.asname for a in it.names))
        keys = () if name in _KINDS else nodes_of(file.tree, ast.Constant)  # as for `getattr`
        nodes += (it for it in keys if it.value == name)
        for member in members_named(file, name):
            is_torchs = name in _KINDS and (dotted_name(file, member) or "").startswith("torch.")
            nodes += () if is_torchs or _is_move(file.parent(member), member.value) else [member]
        found += (site for site in map(partial(Site, file), nodes) if not site.is_store)
    return found


def _reads_parameter(choice: Site) -> bool:
    parameters = getattr(choice.scope, "args", None)
    names = loaded_names(choice.node)
    return parameters is not None and any(it.arg in names for it in nodes_of(parameters, ast.arg))


def _continues(choice: ast.AST, others: dict[ast.AST, Sway]) -> bool:
    """It is the `elif` of another."""
    return any(getattr(it, "orelse", None) in (choice, [choice]) for it in others)


def _of_choice(file: ParsedFile, choice: ast.If | ast.IfExp) -> Sway:
    if isinstance(choice, ast.If):
        arms = [[_of_statement(file, it) for it in arm] for arm in (choice.body, choice.orelse)]
        chosen = [_devices_bound(file, arm) for arm in (choice.body, choice.orelse)]
        if chosen[0] != chosen[1]:
            return Sway.MORE
        return max(Sway.PLACEMENT if len(chosen[0]) > 1 else Sway.NOTHING, *arms[0], *arms[1])
    body, other = choice.body, choice.orelse
    if _is_device(file, choice):
        return Sway.ONE_DEVICE
    names = (dotted_name(file, it) or "" for it in (body, other))
    types = [name.replace(".cuda.", ".").replace(".Float", ".") for name in names]
    is_one_type = types[0].endswith("Tensor") and types[0] == types[1]
    return Sway.PLACEMENT if is_one_type or _is_move(body, other) else Sway.MORE


def _of_statement(file: ParsedFile, statement: ast.stmt) -> Sway:
    match statement:
        case ast.Pass() | ast.Raise():
            return Sway.NOTHING
        case ast.If():
            return _of_choice(file, statement)
        case ast.Expr(ast.Call()) if _computes_nothing(file, statement):
            return Sway.NOTHING
        case ast.Expr(value) if _is_move(value):
            return Sway.PLACEMENT
        case ast.Assign([target]) if _is_aside(file, target):
            return Sway.NOTHING
        case ast.Assign([_], value) if _is_device(file, value):
            return Sway.ONE_DEVICE
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            return Sway.PLACEMENT if all(map(_is_move, values, targets)) else Sway.MORE
        case ast.Assign([target], value) if _is_move(value, target):
            return Sway.PLACEMENT
    return Sway.NOTHING if _figure_bound(file, statement) else Sway.MORE


def _figure_bound(file: ParsedFile, node: ast.AST) -> str | None:
    """A variable that is given, say, the memory in use. What it decides shows where it is read."""
    match node:
        case ast.Assign([ast.Name(name)], value) if not _is_device(file, value):
            return name if _computes_nothing(file, value) else None
    return None


def _devices_bound(file: ParsedFile, arm: list[ast.stmt]) -> set[str]:
    found: set[str] = set()
    for statement in arm:
        if isinstance(statement, ast.If):
            found |= _devices_bound(file, statement.body)
        elif isinstance(statement, ast.Assign) and _is_device(file, statement.value):
            found.add(ast.unparse(statement.targets[0]))
    return found


def _is_move(node: ast.AST | None, moved: ast.expr | None = None) -> bool:
    match node:
        case ast.Call(ast.Attribute(owner, "cuda")):
            return moved is None or ast.unparse(owner) == ast.unparse(moved)
    return False


def _names_device(node: ast.Constant) -> bool:
    return isinstance(node.value, str) and node.value.partition(":")[0] in _KINDS


def _is_device(file: ParsedFile, node: ast.expr, or_several: bool = False) -> bool:
    match node:
        case ast.Constant():
            return _names_device(node)
        case ast.JoinedStr([first, *_]):
            return _is_device(file, first)
        case ast.IfExp(_, body, other):
            return _is_device(file, body) and _is_device(file, other)
        case ast.Call(func):
            return last_name(func) == _ACCELERATOR or dotted_name(file, func) == "torch.device"
    return or_several and isinstance(node, (ast.Tuple, ast.List, ast.Set))


def _is_aside(file: ParsedFile, node: ast.expr) -> bool:
    """A call or a setting on which no tensor depends."""
    name = library_name(file, node.func if isinstance(node, ast.Call) else node)
    return name.startswith(_ASIDES) and ".amp." not in name


def _computes_nothing(file: ParsedFile, code: ast.AST) -> bool:
    calls = (it for it in walk(code) if isinstance(it, ast.Call))
    sums = (it for it in walk(code) if isinstance(it, ast.BinOp))
    may_misfit = any(loaded_names(it.left) and loaded_names(it.right) for it in sums)
    return not may_misfit and all(_is_aside(file, it) or _is_device(file, it) for it in calls)


def _is_printed(site: Site) -> bool:
    statement = site.statement.node
    return isinstance(statement, ast.Expr) and _computes_nothing(site.file, statement)
