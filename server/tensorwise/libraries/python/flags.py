"""`argparse`. A flag has its default value, which is an assumption and not a fact."""

from __future__ import annotations

from typing import NamedTuple

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions, Basis, assuming
from tensorwise.engine import files
from tensorwise.engine.assuming import carrying
from tensorwise.engine.detectors import settings
from tensorwise.engine.flow import escape, unknowns
from tensorwise.engine.flow.control import Stopped
from tensorwise.engine.language import attributes, subscripts
from tensorwise.engine.language.comparisons import equals
from tensorwise.engine.registry import constant, function, lookup, method
from tensorwise.libraries.python.dicts import new_dict
from tensorwise.model.facts.configs import TextAsBool
from tensorwise.model.machine import Machine
from tensorwise.model.values.carriers import FlagText
from tensorwise.model.values.containers import Dict, Items, List, Many, items_of, members_of
from tensorwise.model.values.dims import ANONYMOUS, assumptions_of, symbol
from tensorwise.model.values.joins import join
from tensorwise.model.values.objects import Builtin, External, Kwargs, Modelled
from tensorwise.model.values.unknown import (
    MISSING,
    SOME_FLOAT,
    SOME_STR,
    TYPED,
    UNKNOWN,
    Cause,
    OneOf,
    Value,
)
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.project.readers.lines import split_lines
from tensorwise.syntax.gpu_switches import gpu_switches
from tensorwise.syntax.overriding_options import ANY_OPTION, overriding_options
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.required_options import required_options

ACTION_DEFAULTS = {"store_true": False, "store_false": True}
NOES = ("false", "0", "no", "off")
constant("sys.argv", Many(TYPED))


def typed_in() -> List:
    return List(Many(TYPED))


def is_typed_in(words: Value) -> bool:
    items = items_of(words)
    return isinstance(items, Many) and items.element is TYPED


class Flag(NamedTuple):
    name: str
    spellings: list[str]
    options: Kwargs
    site: Site


class Bag(Modelled):
    """An object that is only its attributes: a Namespace, or a parser's defaults."""

    type_names: tuple[str, ...] = ("argparse.Namespace",)
    is_truthy = has_no_more = True

    def __init__(self, values: Dict) -> None:
        self.values = values

    @property
    def attributes(self) -> Dict:
        return self.values

    def attribute(self, run: Machine, name: str) -> Value:
        if name == "__dict__":
            return self.values
        attributes.note_owner(run, None, name)
        value = subscripts.entry(self.values, name)
        run.relied |= carrying.stored(self.values, name, value)
        if value is MISSING and self.has_no_more and not name.startswith("_"):
            settings.lacks(run, self.values.entries.known, name)
        return UNKNOWN if value is MISSING else unknowns.entry(run, self.values, name, value)

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        attributes.note_owner(run, None, name)
        subscripts.put_entry(run, self.values, name, value)

    def held(self) -> tuple[Value, ...]:
        return (self.values,)


class Parser(Bag):
    type_names = ("argparse.ArgumentParser",)
    has_no_more = False
    is_whole = True  # its namespace has exactly the attributes that we know of
    flags: tuple[Flag, ...] = ()
    file_marks: Value = None
    types: tuple[tuple[Value, Value], ...] = ()  # registered names and functions, latest first

    def resolved(self, options: Kwargs) -> Kwargs:
        own = [it for name, it in self.types if equals(name, options.get("type"))]
        return options | {"type": own[0]} if own else options

    def attribute(self, run: Machine, name: str) -> Value:
        self.is_whole &= "help" in name or "usage" in name
        return UNKNOWN


class Subcommands(Modelled):
    """Which one is chosen is not known, so the parent parser has the flags of them all."""

    def __init__(self, parent: Parser) -> None:
        self.parent = parent


class Subparser(Parser):
    def __init__(self, parent: Parser) -> None:
        super().__init__(Dict())
        self.parent = parent


@function("argparse.Namespace")
def _namespace(run: Machine, contents: Value = MISSING, /, **named: Value) -> Bag:
    return Bag(new_dict(run, contents, **named))


@function("types.SimpleNamespace")
def _simple_namespace(run: Machine, /, *contents: Value, **named: Value) -> Bag:
    made = _namespace(run, *contents[:1], **named)
    made.type_names = ("types.SimpleNamespace",)
    return made


@function("argparse.ArgumentParser")
def _parser(run: Machine, *args: Value, parents: Value = (), **options: Value) -> Parser:
    made = Parser(Dict())
    made.is_whole = "argument_default" not in options
    made.file_marks = options.get("fromfile_prefix_chars")
    _inherit(run, made, parents)
    return made


def _inherit(run: Machine, parser: Parser, parents: Value) -> None:
    for parent in members_of(parents) if items_of(parents) is not None else (UNKNOWN,):
        if not isinstance(parent, Parser):
            parser.is_whole = False
            continue
        parser.flags += parent.flags
        parser.is_whole &= parent.is_whole and parent.values.entries.others is MISSING
        for name, value in parent.values.entries.known.items():
            _declare(run, parser, str(name), value, carrying.stored(parent.values, name, value))


method(Parser, "add_argument_group add_mutually_exclusive_group")(lambda run, self, *a, **k: self)


@method(Parser, "register")
def _register(
    run: Machine, self: Parser, registry_name: Value, value: Value, object: Value
) -> None:
    self.is_whole = False
    if registry_name == "type":
        self.types = ((value, object), *self.types)
        self.flags = tuple(it._replace(options=self.resolved(it.options)) for it in self.flags)


@method(Parser, "add_argument")
def _add_argument(run: Machine, self: Parser, *names: Value, **options: Value) -> Value:
    spellings = [name for name in names if isinstance(name, str)]
    run.last_work, options = run.steps, self.resolved(options)
    default, action = options.get("default"), options.get("action")
    is_left_out = isinstance(default, External) and default.name == "argparse.SUPPRESS"
    self.is_whole &= not is_left_out and isinstance(action, str | None)
    if not names or len(spellings) < len(names) or is_left_out:
        self.is_whole = False
        return UNKNOWN
    flag = next((name for name in spellings if name.startswith("--")), spellings[0])
    name = options.get("dest", flag.lstrip("-").replace("-", "_"))
    if not isinstance(name, str):
        self.is_whole = False
        return UNKNOWN
    is_first = all(it.name != name for it in self.flags)
    self.flags += (Flag(name, spellings, options, run.site),)
    if subscripts.surely_has(self.values, name):
        if not is_first:
            return UNKNOWN  # the first default for a destination stands
        options = {"default": subscripts.entry(self.values, name)} | options
    assumption = assuming(Basis.FLAG, flag)
    optional = flag.startswith("-") and options.get("required", False) is False
    if not flag.startswith("-") and _takes_the_rest(options) and default is None:
        _declare(run, self, name, typed_in())
        return UNKNOWN
    has_default = optional and UNKNOWN_KEYWORDS not in options
    value = _default(run, options) if has_default else _given(options, name)
    file = run.frame.file
    is_required = name in file.memo(required_options, file.tree)
    if optional and isinstance(value, OneOf) and "default" not in options and not is_required:
        value = None if {name, ANY_OPTION} & file.memo(overriding_options, file.tree) else value
    if value in (None, "") and is_required:
        value, assumption = _given(options, name), frozenset()
    if value is False:
        # Who has such a GPU asks for it; the other worlds keep the default.
        kinds = {k for f in (file, run.entry) for k in f.memo(gpu_switches, f.tree).get(name, ())}
        value = True in [run.call(lookup(f"torch.{kind}.is_available")) for kind in sorted(kinds)]
        assumption = frozenset() if value else assumption
    if isinstance(value, List) and isinstance(value.items, tuple):
        value = List(carrying.attach_each(run, value.items, assumption))
    _declare(run, self, name, *carrying.attach(run, value, assumption))
    return UNKNOWN


def _takes_the_rest(options: Kwargs) -> bool:
    count = options.get("nargs")
    return "type" not in options and getattr(count, "name", count) in ("*", "argparse.REMAINDER")


def _declare(
    run: Machine, parser: Parser, name: str, value: Value, relied: Assumptions = NO_ASSUMPTIONS
) -> None:
    subscripts.put_entry(run, parser.values, name, value)
    carrying.store(run, parser, name, value, relied)
    if isinstance(parser, Subparser):
        either = join(parser.parent.values.entries.known.get(name, MISSING), value)
        _declare(run, parser.parent, name, either, relied)


@method(Parser, "add_subparsers")
def _add_subcommands(run: Machine, self: Parser, /, dest: Value = None, **options: Value) -> Value:
    self.is_whole = False
    if isinstance(dest, str):
        _declare(run, self, dest, SOME_STR)
    return Subcommands(self)


@method(Subcommands, "add_parser")
def _add_subcommand(run: Machine, self: Subcommands, /, *args: Value, **options: Value) -> Value:
    made = Subparser(self.parent)
    _inherit(run, made, options.get("parents", ()))
    return made


def _default(run: Machine, options: Kwargs, declared: Site | None = None) -> Value:
    action = options.get("action")
    default = options.get(
        "default", ACTION_DEFAULTS.get(action) if isinstance(action, str) else None
    )
    if isinstance(default, str) and "type" in options:
        if getattr(options["type"], "name", "") == "builtins.bool" and default.lower() in NOES:
            run.record(TextAsBool(default, declared))
        return run.call(options["type"], default)
    if default is None and "type" in options and "default" not in options:
        # An option with no default is often one that the user is expected to give.
        return join(None, _given(options))
    return default


def _given(options: Kwargs, dest: str = ANONYMOUS) -> Value:
    """What the user may have typed."""
    kind = options.get("type")
    name = kind.name if isinstance(kind, Builtin) else "builtins.str" if kind is None else ""
    kinds = {"builtins.int": symbol(dest), "builtins.float": SOME_FLOAT, "builtins.str": SOME_STR}
    plain = not options.keys() & {"nargs", "action", UNKNOWN_KEYWORDS}
    return kinds.get(name, UNKNOWN) if plain else UNKNOWN


@method(Parser, "set_defaults")
def _set_defaults(run: Machine, self: Parser, /, **defaults: Value) -> None:
    run.last_work = run.steps
    for name, value in defaults.items():
        old = subscripts.entry(self.values, name)
        relied = assumptions_of(old) | carrying.stored(self.values, name, old)
        if name == UNKNOWN_KEYWORDS:
            subscripts.put_entry(run, self.values, UNKNOWN, value)
        else:
            declared = next((it.options for it in self.flags if it.name == name), {})
            value = _default(run, declared | {"default": value})
            _declare(run, self, name, *carrying.attach(run, value, relied))


@method(Parser, "get_default")
def _get_default(run: Machine, self: Parser, dest: Value) -> Value:
    return run.call_method(self.values, "get", dest)


@method(Parser, "parse_args parse_intermixed_args")
def _parse(run: Machine, self: Parser, args: Value = None, namespace: Value = None) -> Value:
    result = Bag(Dict(self.values.entries.known, self.values.entries.others))
    result.values.premises, result.has_no_more = self.values.premises, self.is_whole
    if isinstance(namespace, Bag):
        subscripts.update(run, result.values, namespace.values)
    is_open = args is None or is_typed_in(args)
    words, relied = _expanded(run, self, () if is_open else run.iterate(args))
    given = _read(run, self, words)
    if given is None or not (namespace is None or isinstance(namespace, Bag)):
        escape.forget(run, namespace)
        return _namespace(run, run.lose(Cause.CALL, "argparse.parse_args"))
    for name, value in given.items():
        value, rest = carrying.attach(run, value, relied)
        subscripts.put_entry(run, result.values, name, value)
        carrying.store(run, result, name, value, rest)
    if isinstance(namespace, Bag):
        subscripts.update(run, namespace.values, result.values)
    return namespace or result


def _expanded(run: Machine, parser: Parser, words: Items) -> tuple[Items, Assumptions]:
    """With the lines of its file in place of each `@file`."""
    marks, relied = parser.file_marks, NO_ASSUMPTIONS
    if not isinstance(marks, str) or not isinstance(words, tuple):
        return words, relied
    found: list[Value] = []
    for word in words:
        if not isinstance(word, str) or not word.startswith(tuple(marks)):
            found.append(word)
            continue
        try:
            lines = files.read(run, word[1:], split_lines, "utf-8", "\n")[0]
        except files.NoFile:
            return Many(UNKNOWN), relied
        if run.facts.uses(".convert_arg_line_to_args=") or any(it[0] in marks for it in lines):
            return Many(UNKNOWN), relied
        found, relied = [*found, *lines], relied | files.rests_on(run, word[1:])
    return tuple(found), relied


def _read(run: Machine, parser: Parser, words: Items) -> Kwargs | None:
    """What a list of arguments sets. None unless each is a leading positional, or a plain flag."""
    if not isinstance(words, tuple) or not all(isinstance(word, str) for word in words):
        return None
    groups: list[list[str]] = []
    given: Kwargs = {}
    positional = [it for it in parser.flags if not it.spellings[0].startswith("-")]
    for word in map(str, words):
        if word.startswith("-") and not word[1:2].isdigit():
            groups.append(word.split("=", 1))
        elif groups:
            groups[-1].append(word)
        elif positional and positional[0].options.keys().isdisjoint(("nargs", "action")):
            first = positional.pop(0)
            given[first.name] = _default(run, first.options | {"default": word})
        else:
            return None
    for spelling, *texts in groups:
        flag = next((it for it in parser.flags if spelling in it.spellings), None)
        if flag is None:
            return None
        action, count = flag.options.get("action"), flag.options.get("nargs")
        values = [_default(run, flag.options | {"default": text}, flag.site) for text in texts]
        if action in ACTION_DEFAULTS and not texts:
            given[flag.name] = not ACTION_DEFAULTS[str(action)]
        elif action is None and count is None and len(texts) == 1:
            given[flag.name] = values[0]
            if "type" not in flag.options and type(flag.options.get("default")) in (int, float):
                given[flag.name] = text = FlagText(texts[0])
                text.flag = spelling
        elif action is None and count in ("+", "*", len(texts)):
            given[flag.name] = List(values)
        else:
            return None
    return given


@method(Parser, "parse_known_args")
def _parse_known(run: Machine, self: Parser, args: Value = None, namespace: Value = None) -> Value:
    return _parse(run, self, args, namespace), typed_in()


@method(Parser, "error exit")
def _error(run: Machine, self: Parser, *args: Value, **kwargs: Value) -> Value:
    raise Stopped
