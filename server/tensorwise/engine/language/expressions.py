"""Evaluates expressions."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from tensorwise.base.assumptions import (
    NO_ASSUMPTIONS,
    Aspect,
    Assumptions,
    Basis,
    assuming,
    restated,
)
from tensorwise.engine import drawing, files
from tensorwise.engine.assuming import calling, carrying, choices
from tensorwise.engine.detectors import dicts, retention, tuples, wrong_types
from tensorwise.engine.flow import conditions, escape, unknowns
from tensorwise.engine.flow.loops import repeat
from tensorwise.engine.flow.unknowns import stamped
from tensorwise.engine.language import (
    calls,
    comparisons,
    comprehensions,
    definitions,
    operators,
    scopes,
    sequences,
    subscripts,
)
from tensorwise.engine.language.mappings import DictLike
from tensorwise.model.facts.core import AssumingCall, Operation
from tensorwise.model.machine import Machine
from tensorwise.model.values.carriers import Carrier
from tensorwise.model.values.containers import MAX_ITEMS, Dict, Items, List, Many, items_of
from tensorwise.model.values.devices import SOME_GPU, Device
from tensorwise.model.values.dims import Named, Poly, Traced, assumptions_of, symbol
from tensorwise.model.values.forms import TENSOR_MEMBERS
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import element_of, join
from tensorwise.model.values.objects import Kwargs
from tensorwise.model.values.tokens import EVEN_TEXT, HOLE, outline_of, partly_known
from tensorwise.model.values.unknown import (
    FAILED,
    MISSING,
    SOME_BOOL,
    TYPED,
    UNKNOWN,
    Cause,
    Unknown,
    Value,
    without_none,
)
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.syntax.parsed import Site


def evaluate(run: Machine, node: ast.expr) -> Value:
    outer = run.relied
    if outer:
        run.relied = NO_ASSUMPTIONS
    value = _EVALUATORS.get(type(node), _unknown)(run, node)
    if value is UNKNOWN or value is FAILED:
        value = _stamp(run, node, value)
    if run.relied:
        value, run.relied = carrying.attach(run, value, run.relied)
    if outer:
        run.relied |= outer
    return value


def _stamp(run: Machine, node: ast.expr, value: Value) -> Value:
    site = run.site
    if site.node is not node or not isinstance(site, Operation):
        run.at(node)
        return stamped(run, value, Cause.UNMODELLED)
    operands = (*site.args, *site.kwargs.values())
    if not isinstance(node, ast.Call):
        return stamped(run, value, Cause.UNMODELLED, "", *operands)
    return stamped(run, value, Cause.CALL, calls.name_of(site.callee), site.callee, *operands)


def _unknown(run: Machine, node: ast.expr) -> Value:
    return UNKNOWN


def _constant(run: Machine, node: ast.Constant) -> Value:
    value = node.value
    if type(value) is not int:
        return value
    if value.bit_length() > operators.MAX_BITS:
        return symbol()
    if run.frame.outside:
        return value
    number = Traced(value)
    number.site = Site(run.frame.file, node)
    return number


def _name(run: Machine, node: ast.Name) -> Value:
    value = scopes.read(run, node.id, node)
    if run.loops and isinstance(value, Unknown):
        return retention.as_loss(run, value, node)
    return value


def _attribute(run: Machine, node: ast.Attribute) -> Value:
    owner = run.evaluate(node.value)
    run.site = Site(run.frame.file, node)
    if isinstance(owner, (tuple, List)) and tuples.rejects_attribute(run, owner, node.attr):
        return FAILED
    if isinstance(owner, (Dict, List, str)) and dicts.rejects_attribute(run, owner, node.attr):
        return FAILED
    if node.attr in TENSOR_MEMBERS and wrong_types.rejects_attribute(run, owner, node.attr):
        return FAILED
    value = run.attribute(owner, node.attr)
    if value is UNKNOWN or value is FAILED:
        return stamped(run, value, Cause.MEMBER, node.attr, owner)
    if run.bindings is not None and isinstance(value, Traced):
        run.bindings.name_number(run.frame, value, node.attr)
    return value


def _subscript(run: Machine, node: ast.Subscript) -> Value:
    owner, index = run.evaluate(node.value), run.evaluate(node.slice)
    run.site = Operation(run.frame.file, node, None, (owner, index), {})
    value = run.item(owner, index)
    if run.bindings is not None and isinstance(value, Traced) and isinstance(index, str):
        if index.isidentifier():
            run.bindings.name_number(run.frame, value, str(index))
    return value


def _slice(run: Machine, node: ast.Slice) -> Value:
    parts = (node.lower, node.upper, node.step)
    return slice(*(None if part is None else run.evaluate(part) for part in parts))


def spread(run: Machine, nodes: list[ast.expr], relied: dict[int | str, Assumptions]) -> Items:
    """A display's or a call's items, with `*iterable` expanded.

    Adds to `relied` what an item cannot carry, by its position from the end.
    """
    items: Items = ()
    plain: list[Value] = []
    counts = NO_ASSUMPTIONS
    for position, node in enumerate(nodes, -len(nodes)):
        if isinstance(node, ast.Starred):
            expanded = run.iterate(run.evaluate(node.value))
            if whole := carrying.take(run):
                are_sizes = isinstance(element_of(expanded), (int, Poly))
                counts |= restated(whole, Aspect.LENGTH) if are_sizes else whole
                if isinstance(expanded, tuple):
                    expanded = carrying.attach_each(run, expanded, carrying.of_items(whole))
            relied.clear()  # their positions have moved
            items = sequences.concatenate(sequences.concatenate(items, tuple(plain)), expanded)
            plain = []
        else:
            plain.append(run.evaluate(node))
            if run.relied:
                relied[position] = carrying.take(run)
    run.relied = counts
    return sequences.concatenate(items, tuple(plain)) if items else tuple(plain)


def _tuple(run: Machine, node: ast.Tuple) -> Value:
    items = spread(run, node.elts, {})
    if isinstance(items, tuple) and sequences.is_vast(items):
        escape.forget(run, items)
        return Many(UNKNOWN, len(items))
    return items


def _list(run: Machine, node: ast.List) -> Value:
    return List(spread(run, node.elts, {}))


def _set(run: Machine, node: ast.Set) -> Value:
    return sequences.make_set(spread(run, node.elts, {}))


def _dict(run: Machine, node: ast.Dict) -> Value:
    result = Dict()
    if len(node.keys) > MAX_ITEMS:  # a table of data
        return Dict(others=UNKNOWN)
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            subscripts.update(run, result, run.evaluate(value))
        else:
            name, held = run.evaluate(key), run.evaluate(value)
            subscripts.put_entry(run, result, name, held)
            if run.relied:
                carrying.store(run, result, name, held, carrying.take(run))
    return result


def _call(run: Machine, node: ast.Call) -> Value:
    callee = run.evaluate(node.func)
    chosen = run.relied and carrying.take(run)
    relied: dict[int | str, Assumptions] = {}
    args = spread(run, node.args, relied) if node.args else ()
    counts = run.relied and carrying.take(run)
    kwargs = _keywords(run, node.keywords, relied) if node.keywords else {}
    if isinstance(args, Many):
        run.at(node)
        return calls.invoke_with_many(run, callee, args, kwargs)
    began, site = tick(), Operation(run.frame.file, node, callee, args, kwargs)
    if chosen or relied or counts or calling.has_carrier(callee, args, kwargs):
        run.site = site = AssumingCall(run.frame.file, node, callee, args, kwargs)
        site.began, site.relied = began, relied
        value = calling.invoke(run, site, chosen, counts)
    else:
        run.site = site
        value = run.invoke(callee, args, kwargs)
    if type(value) is Poly:
        unknowns.note_integer(run, value, began, site)
    return value


def _keywords(
    run: Machine, keywords: list[ast.keyword], relied: dict[int | str, Assumptions]
) -> Kwargs:
    kwargs: Kwargs = {}
    for keyword in keywords:
        value = run.evaluate(keyword.value)
        whole = carrying.take(run)
        if keyword.arg is not None:
            kwargs[keyword.arg] = value
            if whole:
                relied[keyword.arg] = whole
            continue
        value = subscripts.as_dict(run, without_none(value))
        value = value.data if isinstance(value, DictLike) else value
        if isinstance(value, Dict):
            for key, item in value.entries.known.items():
                kwargs[str(key)], rest = carrying.attach(run, item, carrying.of_items(whole))
                if rest := rest | carrying.stored(value, key, item):
                    relied[str(key)] = rest
            value = value.entries.others
        elif isinstance(value, Named):
            value = value.anonymous()  # its entries, which are not one value
        if value is not MISSING:
            kwargs[UNKNOWN_KEYWORDS] = value
    return kwargs


def _binary(run: Machine, node: ast.BinOp) -> Value:
    # A long sum nests to the left, so walk down it instead of recursing.
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    value = run.evaluate(chain[-1].left)
    for step in reversed(chain):
        right = run.evaluate(step.right)
        run.site = Operation(run.frame.file, step, None, (value, right), {})
        result = operators.binary(run, operators.NAMES[type(step.op)], value, right)
        value = stamped(run, result, Cause.UNMODELLED, "", value, right)
    return value


def _unary(run: Machine, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        outcome = conditions.holds(run, node)
        return SOME_BOOL if outcome is None else outcome
    operand = run.evaluate(node.operand)
    run.at(node)
    result = operators.unary(run, operators.NAMES[type(node.op)], operand)
    return stamped(run, result, Cause.UNMODELLED, "", operand)


def _compare(run: Machine, node: ast.Compare) -> Value:
    left = run.evaluate(node.left)
    undecided = False
    for operator, comparator in zip(node.ops, node.comparators, strict=True):
        right = run.evaluate(comparator)
        run.site = Operation(run.frame.file, node, None, (left, right), {})
        value = comparisons.compare(run, operators.NAMES[type(operator)], left, right)
        if len(node.ops) == 1 or value is False:
            return value
        undecided |= value is not True
        left = right
    return SOME_BOOL if undecided else True


def _are_arguments(node: ast.expr, value: Value) -> bool:
    """As in `sys.argv[1:] or DEFAULTS`."""
    items = items_of(value) if isinstance(node, ast.Subscript) else None
    return isinstance(items, Many) and items.element is TYPED


def _boolean(run: Machine, node: ast.BoolOp) -> Value:
    decisive = isinstance(node.op, ast.Or)
    earlier: Value = MISSING
    for operand in node.values:
        with run.muting(earlier is not MISSING):
            value = run.evaluate(operand)
        outcome = run.truth(value)
        if decisive and outcome is None and _are_arguments(operand, value):
            outcome = False
            run.relied |= assuming(Basis.CIRCUMSTANCE, "when it is started with no arguments")
        if isinstance(value, Carrier) and outcome is not decisive:
            run.relied |= value.assumptions
        if outcome is decisive or operand is node.values[-1]:
            if earlier is SOME_BOOL and value is decisive:
                return decisive
            return join(earlier, value)
        if outcome is None:
            earlier = join(earlier, without_none(value) if decisive else value)
    return UNKNOWN


def _conditional(run: Machine, node: ast.IfExp) -> Value:
    arms = (lambda: run.evaluate(node.body), lambda: run.evaluate(node.orelse))
    return conditions.branch(run, node.test, *arms, partial(choices.choose, run, node))


def _named(run: Machine, node: ast.NamedExpr) -> Value:
    value = run.evaluate(node.value)
    frame, inner = run.frame, run.frame.scope
    while frame.scope.is_comprehension and frame.scope.parent is not None:
        frame.scope = frame.scope.parent
    run.assign(node.target, value, relied=run.relied)
    frame.scope = inner
    return value


def _field(part: ast.expr) -> str:
    """For `str.format`, which refuses the last: of formats, file names use only padded numbers."""
    match part:
        case ast.Constant() | ast.FormattedValue(conversion=-1, format_spec=None):
            return "{}"
        case ast.FormattedValue(format_spec=ast.JoinedStr([ast.Constant(str(spec))])):
            return f"{{:{spec}}}" if len(spec) < 4 else "{!?}"
    return "{!?}"


def _formatted(run: Machine, node: ast.JoinedStr) -> Value:
    text, complete = "", True
    values, layout, outline = [], "", ""
    for part in node.values:
        plain, field = True, _field(part)
        layout += field
        if isinstance(part, ast.FormattedValue):
            plain = part.format_spec is None and part.conversion == -1
            part = part.value
        value = files.spelling(run.evaluate(part))
        values.append(value)
        outline += outline_of(value) if plain else HOLE
        if not plain and isinstance(value, int) and re.fullmatch(r"{:0?\d?d}", field):
            run.relied |= assumptions_of(value)
            plain, value = True, field.format(value)
        known = isinstance(value, (str, int, float)) or type(value) is Device
        if complete and plain and known and len(text) < operators.MAX_TEXT:
            text += str(value)
            run.relied |= assumptions_of(value)
        else:
            complete = False
    if complete and len(text) < operators.MAX_TEXT:
        return text
    if (name := drawing.composed(run, layout.format, *values)) is not MISSING:
        return name
    holes = (_field(it) for it in node.values if isinstance(it, ast.FormattedValue))
    if all(re.fullmatch(r"{:[<>^]?\d+[ds]?}", it) for it in holes) and text != "cuda:":
        return EVEN_TEXT
    # `f"cuda:{rank}"` is an unknown string, yet it names a GPU.
    return SOME_GPU if text == "cuda:" and len(node.values) == 2 else partly_known(outline)


def _yield(run: Machine, node: ast.Yield) -> Value:
    value = None if node.value is None else run.evaluate(node.value)
    if run.frame.on_yield is not None:
        run.frame.on_yield(value)
    return UNKNOWN


def _yield_from(run: Machine, node: ast.YieldFrom) -> Value:
    items = run.iterate(run.evaluate(node.value))
    if run.frame.on_yield is not None:
        run.at(node)
        repeat(run, items, run.frame.on_yield)
    return UNKNOWN


def _await(run: Machine, node: ast.Await) -> Value:
    run.evaluate(node.value)
    return UNKNOWN


_EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Tuple: _tuple,
    ast.List: _list,
    ast.Set: _set,
    ast.Dict: _dict,
    ast.Call: _call,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: _boolean,
    ast.IfExp: _conditional,
    ast.NamedExpr: _named,
    ast.JoinedStr: _formatted,
    ast.Lambda: definitions.make_function,
    ast.ListComp: comprehensions.evaluate,
    ast.SetComp: comprehensions.evaluate,
    ast.DictComp: comprehensions.evaluate,
    ast.GeneratorExp: comprehensions.evaluate,
    ast.Yield: _yield,
    ast.YieldFrom: _yield_from,
    ast.Await: _await,
}
