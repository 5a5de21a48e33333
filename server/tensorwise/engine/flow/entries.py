"""Entry points: the module, then each function and class in it that the module did not reach."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterable

from tensorwise.engine.flow import escape
from tensorwise.engine.flow.control import Stopped
from tensorwise.engine.language.calls import Generator
from tensorwise.engine.language.imports import module_at, module_scope
from tensorwise.model.facts.core import Targeted
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Many
from tensorwise.model.values.devices import CPU
from tensorwise.model.values.objects import Class, Function, Instance, Kwargs, Scope
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor, blank
from tensorwise.model.values.unknown import UNKNOWN, Cause, Reason, Unknown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.project.versions.target import Target
from tensorwise.syntax.names import stored_names
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import walk

# How far calls are followed from code with no call site. Without a limit, a library with a
# hundred model factories would build a hundred models from arguments that are all unknown.
ENTRY_STEPS_PER_LINE = 120
LEAST_STEPS_PER_LINE = 4
FILE_STEPS = 3000
FILE_STEPS_PER_LINE = 5
_SWITCHES = ["grad_enabled", "autocast", "default_device", "default_dtype", "current_gpu", "muted"]


def run_module(run: Machine) -> None:
    scope = run.frame.scope = module_scope("__main__", run.entry.path)
    module_at(run, run.entry.path).scope = scope
    run.record(Targeted(Target(run.entry, run.workspace)))
    # A cell that raises does not keep the next one from being run.
    for body in run.entry.cells or [run.entry.tree.body]:
        _run_top_level(run, body)


def _run_top_level(run: Machine, body: list[ast.stmt]) -> None:
    for position, statement in enumerate(body):
        try:
            run.execute([statement])
        except Stopped:
            run.minds_machine = True  # on another it may go on
            # The program ends here, but its remaining definitions deserve a look.
            kinds = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
            _attempt(run, lambda: run.execute([s for s in body[position:] if isinstance(s, kinds)]))  # noqa: B023
            return


def run_unreached(run: Machine) -> None:
    # Callers usually come after what they call, and a real call beats a seeded one.
    pending = [d for d in reversed(run.defined) if _has_unreached(run, d)]
    if not pending or not run.entry.uses_torch:
        return
    run.seeded = True
    run.muted = 0
    _loosen_globals(run, run.frame.scope, pending)
    lines = run.entry.memo(_lines_of_code, run.entry.tree)
    # Classes have steps of their own, or a file's factories would leave none for its layers.
    left = dict.fromkeys((Class, Function), FILE_STEPS + FILE_STEPS_PER_LINE * lines)
    for definition in pending:
        if _has_unreached(run, definition):
            kind, began, length = type(definition), run.steps, _length(definition)
            least = LEAST_STEPS_PER_LINE * length if kind is Class else 0
            run.allowance = began + min(max(left[kind], least), ENTRY_STEPS_PER_LINE * length)
            run.last_work = run.steps
            run.members.release_names()
            mark = run.heap.mark()
            if isinstance(definition, Class):
                _enter_class(run, definition)
            else:
                _enter(run, definition, ())
            run.heap.roll_back(mark)
            left[kind] -= run.steps - began


def _length(definition: Function | Class) -> int:
    functions = definition.methods if isinstance(definition, Class) else [definition]
    return sum(function.file.memo(_lines_of_code, function.node) for function in functions)


def _lines_of_code(code: ast.AST) -> int:
    """Comments and docstrings earn no effort."""
    kinds = (ast.Name, ast.Attribute, ast.arg, ast.keyword, ast.FunctionDef)
    return len({node.lineno for node in walk(code) if isinstance(node, kinds)})


def _has_unreached(run: Machine, definition: Function | Class) -> bool:
    functions = definition.methods if isinstance(definition, Class) else [definition]
    return any(function.node not in run.entered for function in functions)


def _loosen_globals(run: Machine, scope: Scope, pending: list[Function | Class]) -> None:
    """The unreached code may run in any order, and change globals for one another."""
    if "global" in run.entry.text:
        for definition in pending:
            for function in definition.methods if isinstance(definition, Class) else [definition]:
                for name in run.entry.memo(_declared_global, function.node):
                    run.heap.bind(scope, name, _loss_in(function, name))
    # In a notebook it may be called between any two cells.
    for name in _assigned_in_several(run.entry.cells):
        run.heap.bind(scope, name, UNKNOWN)
    for member in reachable(tuple(scope.vars.values())):
        if isinstance(member, Tensor) and member.is_parameter and member.device == CPU:
            member.note_loss(Unknown(Reason(Cause.NO_CALLER), member.site), "device")
            run.heap.set(member, "device", None)
        elif isinstance(member, Instance) and member.is_module:
            run.heap.bind(member, "training", UNKNOWN)


def _loss_in(function: Function, name: str) -> Unknown:
    return Unknown(Reason(Cause.NO_CALLER, name), Site(function.file, function.node))


def _assigned_in_several(cells: list[list[ast.stmt]]) -> list[str]:
    def assigned(statement: ast.stmt) -> Iterable[str]:
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            return [statement.name]
        return stored_names(statement)

    counts = Counter(name for cell in cells for name in set().union(*map(assigned, cell)))
    return sorted(name for name, count in counts.items() if count > 1)


def _declared_global(function: ast.AST) -> list[str]:
    return [n for node in walk(function) if isinstance(node, ast.Global) for n in node.names]


def _attempt(run: Machine, action: Callable[[], Value]) -> Value:
    switches = {name: getattr(run, name) for name in _SWITCHES}
    try:
        return action()
    except Stopped:
        return UNKNOWN
    finally:
        vars(run).update(switches)


def _seeds(function: Function, skip: int, tensors: bool) -> tuple[tuple[Value, ...], Kwargs]:
    """Arguments for a call that nobody wrote. Defaults are not facts, so few are used."""

    def loss_at(parameter: ast.arg) -> Unknown:
        return Unknown(Reason(Cause.NO_CALLER, parameter.arg), Site(function.file, parameter))

    def seed(parameter: ast.arg) -> Value:
        default = function.defaults.get(parameter.arg)
        if isinstance(default, Class) and default.inherits("torch.nn.Module"):
            return default  # `norm_layer=nn.LayerNorm` shows what kind of layer is wanted
        if parameter.annotation is not None:
            is_tensor = ast.unparse(parameter.annotation).rpartition(".")[2] == "Tensor"
        else:
            is_tensor = tensors and parameter.arg not in function.defaults
        return blank(loss_at(parameter)) if is_tensor else loss_at(parameter)

    spec = function.node.args
    args = tuple(map(seed, (spec.posonlyargs + spec.args)[skip:]))
    kwargs = {parameter.arg: seed(parameter) for parameter in spec.kwonlyargs}
    if spec.kwarg is not None:
        kwargs[UNKNOWN_KEYWORDS] = loss_at(spec.kwarg)
    if spec.vararg is not None:
        kwargs["*"] = Many(loss_at(spec.vararg))
    return args, kwargs


def _enter(run: Machine, function: Function, receiver: tuple[Value, ...]) -> None:
    assert not isinstance(function.node, ast.Lambda)
    is_forward = function.name == "forward" and bool(receiver)
    args, kwargs = _seeds(function, len(receiver), tensors=is_forward)
    run.site = Site(function.file, function.node)
    if run.bindings is not None:
        run.bindings.begin_seed()

    def call() -> Value:
        run.module_depth += is_forward
        try:
            result = run.invoke(function, (*receiver, *args), kwargs)
            if isinstance(result, Generator):
                result = run.iterate(result)
        finally:
            run.module_depth -= is_forward
        escape.lose_graph(result)
        return result

    _attempt(run, call)
    run.entered.add(function.node)


def _enter_class(run: Machine, cls: Class) -> None:
    instance = Instance(cls, cls.site)
    initialiser = cls.find("__init__")
    if isinstance(initialiser, Function):
        _enter(run, initialiser, (instance,))
    else:
        _attempt(run, lambda: run.invoke(initialiser, (instance,), {UNKNOWN_KEYWORDS: UNKNOWN}))
    escape.unsettle(run, instance)
    _loosen_attributes(run, cls, instance)
    for function in sorted(cls.methods, key=lambda method: method.name != "forward"):
        if function.node not in run.entered and function.name != "__init__":
            mark = run.heap.mark()
            _enter(run, function, _receiver_for(function, cls, instance))
            run.heap.roll_back(mark)
    run.entered.update(function.node for function in cls.methods)


def _receiver_for(function: Function, cls: Class, instance: Instance) -> tuple[Value, ...]:
    decorators = {getattr(node, "id", "") for node in getattr(function.node, "decorator_list", ())}
    if "staticmethod" in decorators:
        return ()
    return (cls,) if "classmethod" in decorators else (instance,)


def _loosen_attributes(run: Machine, cls: Class, instance: Instance) -> None:
    """Methods may run in any order, so what any of them assigns is unknown to the others."""
    for ancestor in cls.mro:
        for function in ancestor.methods:
            if function.name != "__init__":
                for name in function.file.memo(_assigned_attributes, function.node):
                    if name in instance.vars and function.node not in run.entered:
                        run.heap.bind(instance, name, _loss_in(function, name))
    for name, value in list(instance.vars.items()):
        # An empty container is waiting to be filled by someone else.
        if run.truth(value) is False and not isinstance(value, (int, float, str, tuple, Instance)):
            run.heap.bind(instance, name, Unknown(Reason(Cause.NO_CALLER, name), cls.site))


def _assigned_attributes(function: ast.AST) -> list[str]:
    attributes = (node for node in walk(function) if isinstance(node, ast.Attribute))
    return [node.attr for node in attributes if isinstance(node.ctx, ast.Store)]
