"""Calls the program's hooks as Lightning does."""

from __future__ import annotations

from tensorwise.engine.language.calls import bind_arguments
from tensorwise.libraries.trainers.lightning.classes import CURRENT
from tensorwise.libraries.trainers.releases import LIGHTNING, record_since
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.core import Fact
from tensorwise.model.facts.lightning import HookSignature
from tensorwise.model.machine import Machine
from tensorwise.model.values.objects import Bound, Builtin, Function, Instance, Kwargs
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Value


def breach(run: Machine, fact: Fact) -> None:
    record_since(run, fact, LIGHTNING, CURRENT)


def own_hook(owner: Value, name: str) -> Function | None:
    if not isinstance(owner, Instance) or name in owner.vars:
        return None
    hook = owner.cls.find(name)
    return hook if isinstance(hook, Function) else None


def has_hook(owner: Value, name: str) -> bool | None:
    if not isinstance(owner, Instance):
        return None
    hook = owner.vars.get(name, owner.cls.find(name))
    if hook is MISSING or hook is None or isinstance(hook, Builtin):
        return False if may_blame(owner, *owner.cls.mro) else None
    return True


def positional_parameters(hook: Function) -> list[str]:
    return [parameter.arg for parameter in (*hook.node.args.posonlyargs, *hook.node.args.args)][1:]


def fits(run: Machine, hook: Function, given: Kwargs) -> bool:
    """Only `stage` is passed by its name."""
    named = {name: value for name, value in given.items() if name == "stage"}
    count = len(given) - len(named)
    if bind_arguments(hook, (UNKNOWN,) * (count + 1), named) is not None:
        return True
    breach(run, HookSignature(hook, tuple(given)))
    return False


def call_hook(run: Machine, owner: Value, name: str, /, **given: Value) -> Value:
    """MISSING if the program has no such hook."""
    hook = own_hook(owner, name)
    if hook is None:
        if not has_hook(owner, name):
            return MISSING
        assert isinstance(owner, Instance)
        member = run.attribute(owner, name)  # a decorator has wrapped it
        is_followed = isinstance(member, (Bound, Function)) or getattr(member, "binds", False)
        return run.call(member, *given.values()) if is_followed else UNKNOWN
    with run.switched(site=run.site):
        if fits(run, hook, given):
            stage = {"stage": given.pop("stage")} if "stage" in given else {}
            return run.call(hook, owner, *given.values(), **stage)
        # Older releases passed more, or less.
        count = len(positional_parameters(hook))
        return run.call(hook, owner, *(*given.values(), *[UNKNOWN] * count)[:count])
