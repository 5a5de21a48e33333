"""`save_hyperparameters` and `self.hparams`."""

from __future__ import annotations

import ast

from tensorwise.engine.language import subscripts
from tensorwise.engine.language.mappings import DictLike
from tensorwise.engine.registry import getter, method, setter
from tensorwise.libraries.trainers.lightning.classes import DATA_MODULE, LIGHTNING_MODULE, read_only
from tensorwise.model.facts.lightning import MissingHyperparameter
from tensorwise.model.frames import Frame
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, Entries, items_of
from tensorwise.model.values.objects import Instance, Modelled, is_a
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Value
from tensorwise.syntax.walking import last_name, nodes_of

HPARAMS = "<hparams>"


class Hyperparameters(DictLike):
    """Those that were saved by name, and the program's own namespace if it was saved whole."""

    source: Value = MISSING
    is_by_name = True  # and not as one argument that holds them all

    def __init__(self, data: Dict) -> None:
        super().__init__(data)
        self._additions = Dict()  # loggers are given them, and are taken to change no value

    @property
    def attributes(self) -> Dict | None:
        if self.source is MISSING:
            return self.data
        return self.source.attributes if isinstance(self.source, Modelled) else None

    @property
    def is_complete(self) -> bool:
        others = (self.data.entries.others, self._additions.entries.others, self.source)
        return all(it is MISSING for it in others)

    def attribute(self, run: Machine, name: str) -> Value:
        if not hasattr(dict, name):
            return self.item(run, name)
        if self.source is not MISSING and name not in self.data.entries.known:
            if name not in ("update", "pop", "clear", "setdefault"):
                return run.attribute(self.source, name) if name != "get" else UNKNOWN
            run.heap.set(self, "source", UNKNOWN)
            return UNKNOWN
        return super().attribute(run, name)

    def item(self, run: Machine, index: Value) -> Value:
        known = self.data.entries.known
        if not isinstance(index, str) or index in known:
            return super().item(run, index) if isinstance(index, str) else UNKNOWN
        if self.source is not MISSING:
            return run.attribute(self.source, index)
        is_written = isinstance(run.site.node, (ast.Attribute, ast.Subscript))
        if self.is_complete and is_written and not run.seeded and not run.undecided:
            if index not in run.site.file.memo(_tested_keys, run.site.file.tree):
                run.record(MissingHyperparameter(index, list(map(str, known))))
                return FAILED
        return UNKNOWN

    def held(self) -> tuple[Value, ...]:
        return (self._additions,)


def _tested_keys(tree: ast.AST) -> set[object]:
    """`"lr" in self.hparams`, or `hasattr(self.hparams, "lr")`."""
    tested = [node.left for node in nodes_of(tree, ast.Compare)]
    for call in nodes_of(tree, ast.Call):
        if last_name(call.func) in ("hasattr", "getattr", "get"):
            tested += call.args[:2]
    return {node.value for node in tested if isinstance(node, ast.Constant)}


def hparams_of(run: Machine, self: Instance) -> Value:
    if HPARAMS not in self.vars:
        is_open = self.forgotten or self.cls.opaque
        run.heap.bind(self, HPARAMS, Hyperparameters(Dict({}, UNKNOWN if is_open else MISSING)))
    return self.vars[HPARAMS]


def _is_constructor(frame: Frame) -> bool:
    is_ours = is_a(frame.receiver, LIGHTNING_MODULE) or is_a(frame.receiver, DATA_MODULE)
    return is_ours and frame.function is not None and frame.function.name == "__init__"


def _arguments_under_way(run: Machine) -> Entries:
    """Of this constructor, and of those of the subclasses that have called it."""
    known: dict[Value, Value] = {}
    others: Value = MISSING if _is_constructor(run.frame) else UNKNOWN
    frame: Frame | None = run.frame
    while frame is not None and frame.function is not None and _is_constructor(frame):
        spec, variables = frame.function.node.args, frame.scope.vars
        known.update({it: variables.get(it, UNKNOWN) for it in frame.function.parameters[1:]})
        if spec.kwarg and isinstance(extra := variables.get(spec.kwarg.arg), Dict):
            known.update(extra.entries.known)
            others = others if extra.entries.others is MISSING else UNKNOWN
        frame = frame.parent
    return Entries(known, others)


def _save(
    run: Machine, self: Instance, /, *names: Value, ignore: Value = None, **options: Value
) -> None:
    saved = hparams_of(run, self)
    if not isinstance(saved, Hyperparameters):
        return
    whole = [name for name in names if not isinstance(name, str)]
    if whole:
        run.heap.set(saved, "is_by_name", False)
    if whole and not isinstance(whole[0], Dict):
        run.heap.set(saved, "source", whole[0])
        return
    entries = (
        whole[0].entries if whole and isinstance(whole[0], Dict) else _arguments_under_way(run)
    )
    ignored = items_of((ignore,) if isinstance(ignore, str) else ignore)
    left_out = ignored if isinstance(ignored, tuple) else ()
    known = {
        name: value
        for name, value in entries.known.items()
        if name not in left_out and (whole or not names or name in names)
    }
    subscripts.update(
        run, saved.data, Dict(known, UNKNOWN if "frame" in options else entries.others)
    )


for _cls in (LIGHTNING_MODULE, DATA_MODULE):
    method(_cls, "save_hyperparameters")(_save)
    getter(_cls, "hparams")(hparams_of)
    setter(_cls, "hparams")(read_only)
