"""`torch.save`, `torch.load` and safetensors."""

from __future__ import annotations

import ast

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Aspect, Assumptions, restated
from tensorwise.engine import drawing, files
from tensorwise.engine.assuming import carrying
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function
from tensorwise.libraries.numpy.array import Array
from tensorwise.libraries.python.copying import deep_copy
from tensorwise.libraries.python.files import OpenFile
from tensorwise.libraries.python.flags import Bag
from tensorwise.libraries.torch.checkpoints.state import live_views, load_state_dict
from tensorwise.libraries.torch.checkpoints.values import Checkpoint, SavedModel
from tensorwise.libraries.torch.optimizers import OPTIMIZER, SCHEDULER
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.checkpoints import (
    ObjectRefused,
    SavedOnGpu,
    SharedSaved,
    Unsavable,
    WrongFormat,
)
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import UNNAMED, is_module
from tensorwise.model.values.containers import MAX_ITEMS, Dict, List, StateKey, members_of
from tensorwise.model.values.dims import as_dim, differs, less
from tensorwise.model.values.drawn import Drawn
from tensorwise.model.values.dtypes import DTYPES
from tensorwise.model.values.joins import join
from tensorwise.model.values.objects import Function, Instance, Modelled
from tensorwise.model.values.reach import reachable
from tensorwise.model.values.tensor import Tensor, contiguous_strides
from tensorwise.model.values.unknown import MISSING, SOME_STR, Cause, NotKnown, Unknown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.project.readers.checkpoints import (
    Index,
    Stored,
    read_format,
    read_safetensors,
    read_torch,
)
from tensorwise.project.readers.pickles import Foreign
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of

MAX_NESTING = 8
MAX_VALUES = 20_000  # a pickle can name one list a million times
MAX_SETTING = 80  # characters of a string that is kept, such as a model's name
# No library allows these for every call of `torch.load`.
REFUSED = (
    *("torch.nn.modules.", "__main__.", "argparse.", "omegaconf.", "sklearn.", "pathlib."),
    *("numpy.core.multiarray.", "numpy._core.multiarray."),
)
OWN_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")
ALLOWED = "torch.serialization.safe_globals"


class Saved(Modelled):
    """A file that the program has written."""

    def __init__(self, contents: Value, kind: str | None) -> None:
        self.contents, self.kind = contents, kind

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Saved)
        if is_module(self.contents) and _outline(self.contents) == _outline(other.contents):
            return self  # the best model so far, say, which differs only in its weights' values
        kind = self.kind if self.kind == other.kind else None
        return Saved(join(self.contents, other.contents), kind)


def _outline(model: Value) -> list[object]:
    def told(value: Value) -> object:
        if isinstance(value, Tensor):
            return value.shape, value.dtype, value.device, value.requires_grad
        if isinstance(value, Instance):
            return value.cls, *value.vars
        return type(value) if type(value) in (List, Dict) else value

    parts = reachable(model)
    held = (it.vars.values() if isinstance(it, Instance) else members_of(it) for it in parts)
    return [told(model), *([*map(told, it)] for it in held)]


@function("torch.save")
def save(run: Machine, obj: Value, f: Value, *args: Value, **options: Value) -> None:
    is_plain = not args and options.keys().isdisjoint(("pickle_module", UNKNOWN_KEYWORDS))
    if is_plain and (local := _unpicklable(obj)):
        problem = f"`torch.save` cannot pickle {local}: define it at the top level of a file"
        run.blame(Unsavable(problem + ", or save a `state_dict()`" * is_module(obj)), "torch.save")
    _write(run, obj, f, "torch")
    if isinstance(f, OpenFile) and "_use_new_zipfile_serialization" in options:
        files.write(run, f, run.lose(Cause.FILE, "it may hold several objects in a row"))


@function("safetensors.torch.save_file")
def _save_file(run: Machine, tensors: Value, filename: Value, metadata: Value = None) -> None:
    if problem := _unsavable(tensors):
        fault = Unsavable(f"`save_file` fails: {problem}")
        run.blame(fault, "save_file", {}, getattr(tensors, "rests_on", NO_ASSUMPTIONS))
    _write(run, tensors, filename, "safetensors")


def _write(run: Machine, obj: Value, f: Value, kind: str) -> None:
    escape.lose_graph(obj)
    views = live_views(reachable(obj, through_objects=False))
    trained = (it for it in views if it.owner.requires_grad and it.moved_at is it.owner.moved_at)
    if taken := {it.site: it for it in sorted(trained, key=lambda it: -it.born)}:
        run.record(SharedSaved(list(taken.values())))
    if files.absolute(run, f) is not None:
        files.write(run, f, Saved(deep_copy(run, obj), kind))


def _unpicklable(root: Value) -> str | None:
    """Pickle stores a function or a class by the name under which it can be imported."""
    pending, seen = [root], set[int]()
    while pending and len(seen) < MAX_VALUES:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Function) and not value.vars and not value.file.is_installed:
            if isinstance(value.node, ast.Lambda):
                return f"the lambda at {Site(value.file, value.node)!r}"
            if _is_local(Site(value.file, value.node)):
                return f"the nested function `{value.name}`"
        elif isinstance(value, Instance) and _is_pickled_whole(value):
            if value.cls.site and _is_local(value.cls.site):
                return f"the nested class `{value.cls.name}`"
            pending += (it for name, it in value.vars.items() if name[0] != "<" or name == UNNAMED)
        elif type(value) in (tuple, List, Dict):
            pending += members_of(value)
    return None


def _is_pickled_whole(value: Instance) -> bool:
    if value.forgotten or value.is_installed or value.cls.opaque:
        return False
    has_own_way = any(value.cls.find(name) is not MISSING for name in OWN_PICKLING)
    return value.is_module and not has_own_way


def _is_local(definition: Site) -> bool:
    """A decorator or a `global` may make it importable after all."""
    scope = definition.scope
    if scope is definition.file.tree or getattr(definition.node, "decorator_list", None):
        return False
    return not definition.file.is_installed and not any(nodes_of(scope, ast.Global))


def _unsavable(tensors: Value) -> str | None:
    if is_module(tensors) or isinstance(tensors, Tensor):
        return "it takes a dict of tensors, such as a `state_dict()`"
    seen: dict[Tensor, Value] = {}
    for key, held in tensors.entries.known.items() if isinstance(tensors, Dict) else ():
        if held is None or isinstance(held, (int, float, str, Dict, List)):
            return f"it stores only tensors, and {key!r} is none"
        if not isinstance(held, Tensor) or not may_blame(held) or held.shape is None:
            continue
        origin = held.inputs[0] if held.op == "state_dict" and held.inputs else held
        is_weight = origin.is_parameter and origin.layer and not origin.is_summary
        if is_weight and seen.setdefault(origin, key) != key:
            return f"{seen[origin]!r} and {key!r} share their memory; `save_model` allows for that"
        sizes = zip(
            held.shape, held.known_strides() or (), contiguous_strides(held.shape), strict=False
        )
        if any(less(1, size) and differs(own, plain) for size, own, plain in sizes):
            return f"{key!r} is not contiguous; call `.contiguous()` on it"
    return None


def _check_format(run: Machine, f: Value, *accepted: str) -> None:
    """Raises NotKnown for a file of another format."""
    if isinstance(drawn := files.spelling(f), Drawn) and drawn.is_met and not run.undecided:
        f = drawing.settled(drawn, next(iter(drawn.texts), None))
    if isinstance(written := files.written(run, f), (Saved, Array)):
        found, assumptions = written.kind if isinstance(written, Saved) else "numpy", NO_ASSUMPTIONS
    else:
        try:
            found, assumptions = files.read(run, f, read_format), files.rests_on(run, f)
        except NotKnown:
            return
    if found and found not in accepted:
        run.blame(WrongFormat(found), "load", {}, assumptions)
        raise NotKnown


@function("torch.jit.load")
def _load_script(run: Machine, f: Value, *args: Value, **options: Value) -> Value:
    _check_format(run, f, "script")
    raise NotKnown


@function("torch.load")
def load(
    run: Machine,
    f: Value,
    map_location: Value = None,
    pickle_module: Value = None,
    *,
    weights_only: Value = None,
    **options: Value,
) -> Value:
    if UNKNOWN_KEYWORDS in options:
        map_location = weights_only = options[UNKNOWN_KEYWORDS]
    # The latest releases go by this suffix, and any hands TorchScript on without `weights_only`.
    if not str(files.spelling(f)).endswith(".safetensors"):
        _check_format(run, f, "torch", *(() if weights_only is True else ("script",)))
    written = files.written(run, f)
    if isinstance(written, Saved):
        contents = _reloaded(run, deep_copy(run, written.contents), map_location)
        refused, assumptions = _first_object(run, contents), NO_ASSUMPTIONS
    else:
        index, assumptions = files.read(run, f, read_torch), files.rests_on(run, f)
        contents = _Loading(run, index, map_location, assumptions).contents()
        refused = min((name for name in index.names if _is_refused(run, name)), default=None)
    if refused and weights_only in (None, True) and pickle_module is None and not _allows(run):
        run.record(ObjectRefused(refused, weights_only is True).rest_on(assumptions))
    return contents


@function("safetensors.torch.load_file")
def _load_file(run: Machine, filename: Value, device: Value = "cpu") -> Value:
    _check_format(run, filename, "safetensors")
    if isinstance(written := files.written(run, filename), Saved):
        return _reloaded(run, deep_copy(run, written.contents), device)
    index = files.read(run, filename, read_safetensors)
    return _Loading(run, index, device, files.rests_on(run, filename)).contents()


@function("safetensors.torch.load_model")
def _load_model(
    run: Machine, model: Value, filename: Value, strict: Value = True, device: Value = "cpu"
) -> Value:
    """It fills in the keys of tied weights, so only sizes are compared."""
    return load_state_dict(run, model, _load_file(run, filename), strict=False)


@function(f"{ALLOWED} torch.serialization.add_safe_globals")
def _allow(run: Machine, safe_globals: Value) -> Value:
    run.heap.bind(run.heap.patches, ALLOWED, True)
    return Modelled()


def _allows(run: Machine) -> bool:
    """By a list of classes, or by the environment variable."""
    is_forced = run.facts.uses("[TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD]=")
    return ALLOWED in run.heap.patches.vars or bool(is_forced)


def _is_refused(run: Machine, name: str) -> bool:
    """So is a class of the project's, unless its module may allow it on being imported."""
    if name.startswith((*REFUSED, "torch.", "collections.")):
        return name.startswith(REFUSED)
    path = run.workspace.modules.resolve(name.rpartition(".")[0], 0, run.entry.path, run.entry.path)
    if path is None or path.suffix != ".py":
        return False
    allowing = "torch.add_safe_globals"
    return not (run.facts.uses(allowing) or run.facts.uses(allowing, run.workspace.parsed(path)))


def _first_object(run: Machine, contents: Value) -> str | None:
    may_be_dict = run.facts.uses(".__dict__ builtins.vars")  # to us, the object itself
    for member in reachable(contents, through_objects=False):
        if isinstance(member, Array) and (member.shape or member.dtype):
            return "numpy.ndarray" if member.shape else "numpy.generic"
        if isinstance(member, Bag):
            return "argparse.Namespace"
        if isinstance(member, Instance):
            is_own = member.cls.site is not None and not member.cls.site.file.is_installed
            is_object = is_own or {OPTIMIZER, SCHEDULER} & set(member.cls.mro)
            if member.is_module or (is_object and not may_be_dict):
                return member.cls.name
    return None


def _reloaded(run: Machine, contents: Value, map_location: Value) -> Value:
    """`contents` is a fresh copy."""
    for member in reachable(contents):
        if isinstance(member, Tensor):
            member.node = None
            if map_location is not None:
                member.device = run.place(map_location)
    if type(contents) in (Dict, Checkpoint) and isinstance(contents, Dict):
        entries = contents.entries
        rests_on = getattr(contents, "rests_on", NO_ASSUMPTIONS)
        return Checkpoint(run.site, entries.known, entries.others, rests_on)
    return contents


class _Loading:
    """Turns a file's index into the program's values."""

    def __init__(
        self, run: Machine, index: Index, map_location: Value, assumptions: Assumptions
    ) -> None:
        self._run = run
        self._index = index
        self._map_location = map_location
        self._assumptions = assumptions
        self._left = MAX_VALUES
        self._needs_cuda = False

    def contents(self) -> Value:
        run, root = self._run, self._index.contents
        if isinstance(root, Foreign) and "_parameters" in root.attributes:
            model = SavedModel(self._lost("it holds a whole model").reason, run.site)
            model.rests_on = self._assumptions
            return model
        value = self._value(root, 0)
        run.minds_machine |= self._needs_cuda
        if self._needs_cuda and not run.can_use(run.place("cuda")):
            run.blame(SavedOnGpu(), "torch.load", assumptions=self._assumptions)
        return value

    def _value(self, stored: object, depth: int) -> Value:
        run = self._run
        self._left -= 1
        if isinstance(stored, Stored):
            return self._tensor(stored)
        if isinstance(stored, str) and len(stored) > MAX_SETTING:
            return SOME_STR
        if stored is None or isinstance(stored, (int, float, str)):
            return carrying.attach(run, stored, self._assumptions)[0]
        if type(stored) not in (dict, list, tuple):
            return self._lost("it holds an object")
        assert isinstance(stored, (dict, list, tuple))
        if depth > MAX_NESTING or len(stored) > min(MAX_ITEMS, self._left):
            return self._lost("it holds too much")
        if not isinstance(stored, dict):
            items = tuple(self._value(item, depth + 1) for item in stored)
            return List(items) if isinstance(stored, list) else items
        known: dict[Value, Value] = {
            StateKey(key) if isinstance(key, str) else key: self._value(item, depth + 1)
            for key, item in stored.items()
            if isinstance(key, (str, int))
        }
        others = MISSING if len(known) == len(stored) else self._lost("it holds an object")
        return Checkpoint(run.site, known, others, self._assumptions)

    def _lost(self, why: str) -> Unknown:
        return self._run.lose(Cause.FILE, why)

    def _tensor(self, stored: Stored) -> Tensor:
        run = self._run
        sizes = carrying.attach_each(run, stored.shape, self._assumptions)
        tensor = Tensor(map(as_dim, sizes), DTYPES.get(stored.dtype or ""))
        is_mapped = self._map_location is not None
        self._needs_cuda |= stored.device.startswith("cuda") and not is_mapped
        tensor.device = run.place(self._map_location if is_mapped else stored.device)
        tensor.requires_grad, tensor.op, tensor.site = stored.requires_grad, "load", run.site
        tensor.assumptions = restated(self._assumptions, Aspect.WHOLE & ~Aspect.SIZES)
        return tensor
