"""A run that notes what the code written by a fix meets, caller by caller."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tensorwise.base.source import Span
from tensorwise.check.verification.patch import Patch
from tensorwise.check.verification.wording import written_names
from tensorwise.engine.language import expressions
from tensorwise.engine.run import Run
from tensorwise.model.facts.core import Call, Fault
from tensorwise.model.values.containers import Dict, List, Many, Record
from tensorwise.model.values.forms import TENSOR_MEMBERS, Form, Formed
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Instance, Scope
from tensorwise.model.values.tensor import Presumed, Tensor
from tensorwise.model.values.unknown import MISSING, Failed, Value, options_of, without_none
from tensorwise.syntax.parsed import ParsedFile, Site
from tensorwise.syntax.resolving import variables
from tensorwise.syntax.walking import last_name, nodes_of

_CONTAINERS: dict[type, type] = {List: list, Dict: dict, Many: tuple, tuple: tuple}


class Visit(NamedTuple):
    """An expression, and the calls through which it was reached."""

    site: Site
    call: Call | None

    def spans(self) -> Iterator[Span]:
        """Innermost first."""
        site, call = self
        yield site.span
        while call is not None:
            yield call.site.span
            call = call.caller


@dataclass
class Audit:
    """Shared by the runs of one trial."""

    names: set[ast.expr] = field(default_factory=set)  # that the fix reads
    members: dict[ast.expr, Site] = field(default_factory=dict)  # that it takes, by their owners
    spreads: dict[ast.expr, set[str]] = field(default_factory=dict)  # keywords that `**` may repeat
    evaluated: set[ast.expr] = field(default_factory=set)
    is_unsound: bool = False  # written code certainly raises for some caller
    # For each written member, the forms of its owner. None is a value that we know too little of.
    forms: dict[ast.expr, set[Form | None]] = field(default_factory=dict)
    conversions: list[Visit] = field(default_factory=list)  # where a written method had an effect

    def watch(self, file: ParsedFile, patch: Patch) -> None:
        firsts: dict[int, dict[ast.AST, int]] = {}  # by variable and scope: the user's first read
        for name in written_names(file, patch):
            variable, scope = variables(file).named(name.id, name), Site(file, name).scope
            if not variable.bindings:
                continue
            if id(variable) not in firsts:
                own = (Site(file, it) for it in variable.reads if not patch.wrote(file.span(it)))
                reads = sorted(own, key=lambda it: -it.node.lineno)
                firsts[id(variable)] = {it.scope: it.node.lineno for it in reads}
            # What the user's own code has read on the way here is as sure as that code is.
            is_read = firsts[id(variable)].get(scope, name.lineno + 1) <= name.lineno
            if not is_read and not patch.reuses(name.id):
                self.names.add(name)
        for member in nodes_of(file.tree, ast.Attribute):
            call = file.parent(member)
            arguments = call.keywords if isinstance(call, ast.Call) and call.func is member else []
            is_new = patch.wrote(file.span(member)) and not patch.reuses(file.segment(member))
            if is_new or any(patch.wrote(file.span(argument)) for argument in arguments):
                self.members[member.value] = Site(file, member)
        for call in nodes_of(file.tree, ast.Call):
            if any(it.arg is None and patch.touches(file.span(call)) for it in call.keywords):
                named = {it.arg for it in call.keywords if it.arg}
                self.spreads |= {it.value: named for it in call.keywords if it.arg is None}


class AuditedRun(Run):
    """Of a program with the fix."""

    def start(self, audit: Audit) -> None:
        self.audit = audit
        self._looks: dict[ast.expr, tuple[object, ...]] = {}

    def evaluate(self, node: ast.expr) -> Value:
        audit = self.audit
        if node in audit.names and not _is_bound(self.frame.scope, last_name(node)):
            audit.is_unsound = True
        value = expressions.evaluate(self, node)
        audit.evaluated.add(node)
        if node in audit.spreads and isinstance(given := getattr(value, "data", value), Dict):
            audit.is_unsound |= not audit.spreads[node].isdisjoint(given.entries.known)
        if self._looks and isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if (look := self._looks.pop(node.func.value, None)) and _is_changed(look, value):
                audit.conversions.append(_visit(self, node))
        if node in audit.members:
            self._note_owner(node, value)
        return value

    def _note_owner(self, node: ast.expr, owner: Value) -> None:
        audit = self.audit
        name = getattr(audit.members[node].node, "attr", "")
        is_only_seeded = self.seeded and not (self.call_stack and self.call_stack.caller)
        options = options_of(without_none(owner))
        for option in options:
            # A total that starts as 0 is a tensor, unless its loop never runs.
            is_start = len(options) > 1 and kind_of(option) and option == 0
            audit.is_unsound |= not is_start and not is_only_seeded and _lacks(option, name)
            form = _form(option)
            if not isinstance(option, Failed) and (form is not None or not is_only_seeded):
                audit.forms.setdefault(node, set()).add(form)
        if isinstance(owner, Tensor) and not self.seeded:
            self._looks[node] = _look(owner)


class Baseline(Run):
    """Of a program as it is."""

    def start(self) -> None:
        self.obscured: list[Visit] = []  # whose value a fault has taken away
        self.computed: list[Visit] = []  # that gave a tensor of known shape
        self.in_calls: dict[int | None, set[tuple[ParsedFile, ast.expr, Call]]] = {}  # by last line
        self.passes = Counter[ast.AST]()  # how often the program evaluates each expression

    def evaluate(self, node: ast.expr) -> Value:
        value = expressions.evaluate(self, node)
        self.passes[node] += not self.seeded
        if (call := self.call_stack) and not self.seeded:
            self.in_calls.setdefault(node.end_lineno, set()).add((self.frame.file, node, call))
        if isinstance(value, Failed) or (isinstance(value, Tensor) and value.misplaced):
            self.obscured.append(_visit(self, node))
        elif isinstance(value, Tensor) and value.site and value.site.node is node:
            if value.shape is not None and not self.muted and not value.excused:
                self.computed.append(_visit(self, node))
        return value


def _visit(run: Run, node: ast.expr) -> Visit:
    return Visit(Site(run.frame.file, node), run.call_stack)


def faults_of(run: Run) -> Iterator[Visit]:
    for fault in run.facts.of(Fault):
        site, call = fault.where.site, fault.where.call
        while call is not None and call.site.node is site.node:  # into a layer of torch's
            call = call.caller
        yield Visit(site, call)


def _is_bound(start: Scope, name: str) -> bool:
    scope: Scope | None = start
    while scope is not None:
        if scope.vars.get(name, MISSING) is not MISSING:
            return name not in scope.doubtful
        scope = scope.parent
    return False


def _form(value: Value) -> Form | None:
    if isinstance(value, Tensor) or (isinstance(value, Presumed) and not value.may_be_other):
        return Form.TENSOR
    return value.form if isinstance(value, Formed) else None


def _lacks(value: Value, name: str) -> bool:
    if isinstance(value, Formed):
        return value.form not in (None, Form.TENSOR) and name in TENSOR_MEMBERS
    if isinstance(value, Instance):
        cls = value.cls
        is_open = cls.opaque or cls.site is None or value.forgotten
        is_open |= not value.is_module and cls.find("__getattr__") is not MISSING
        return not is_open and name not in value.vars and cls.find(name) is MISSING
    if isinstance(value, Record):
        return name in TENSOR_MEMBERS and name not in value.fields and value.cls is None
    kind = type(None) if value is None else kind_of(value) or _CONTAINERS.get(type(value))
    return kind is not None and not hasattr(kind, name)


def _look(tensor: Tensor) -> tuple[object, ...]:
    return None if tensor.shape is None else len(tensor.shape), tensor.dtype, tensor.device


def _is_changed(look: tuple[object, ...], result: Value) -> bool:
    pairs = zip(look, _look(result), strict=True) if isinstance(result, Tensor) else ()
    return any(old != new and None not in (old, new) for old, new in pairs)
