"""Rebuilds an object: first by its library's constructor, and then from its live attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorwise.live.reproduction.layout import call_of
from tensorwise.live.snapshot import Record, Reference

if TYPE_CHECKING:
    from tensorwise.live.reproduction.builder import Builder

# Objects to complete once the statement that makes them is written, each with its path.
Later = list[tuple[str, Record]]

_CONTAINERS = ("Sequential", "List", "Dict")
_OWN_TABLES = ("_flat_weight", "_all_weights", "_reversed_padding")  # of torch's layers
_DESCRIPTIVE = ("default_cfg", "pretrained_cfg", "feature_info")
_REMADE = ("_update_signature", "update", "compute")  # by a metric, as when it is unpickled
_REBUILT = '''def rebuilt(cls, base):
    """A library's module without its own constructor. Its members are set below."""
    base.__class__ = cls
    return base'''
_GRADIENTS = """for weight_ in (it for group in {}.param_groups for it in group["params"]):
    weight_.grad = torch.ones_like(weight_)"""
_MOST_SEARCHED = 40  # of a layer's members, for a weight


def construct(builder: Builder, record: Record, path: str, later: Later) -> str | None:
    snapshot = builder.snapshot
    cls = snapshot.record(record["class"])
    is_named = cls["kind"] in ("class", "library") and not cls.get("is_hidden")
    if not is_named or not ("args" in record or "state" in record):
        return None
    base = snapshot.record(record.get("base")) or cls
    builder.needs.instantiated.add(id(cls))
    if cls.get("home", "").startswith("peft.") and (inner := _adapted(record)) is not None:
        builder.draft.gaps.append("the PEFT adapter, which changes no shape")
        return builder.expression(inner, path, later)
    made = builder.expression(record["class"], path, later)
    if "state" in record:
        later.append((path, record))
        return f"object.__new__({made})"
    is_container = base["name"].endswith(_CONTAINERS)
    is_namespace = cls["name"].endswith("Namespace")
    kwargs = record["kwargs"]
    if is_namespace:
        kwargs = {name: it for name, it in kwargs.items() if builder.needs.uses(name)}
    named = {id(snapshot.record(it)): name for name, it in record["members"].items()}

    def argument(reference: Reference, keyword: str = "") -> str:
        held = snapshot.record(reference)
        name = named.get(id(held), "") if held else ""
        if is_container and held.get("kind") in ("list", "dict"):
            is_overridden = held["kind"] == "dict" and "through_library" in record
            table = "._modules" if is_overridden or held["type"] == "OrderedDict" else ""
            return builder.expression(reference, path + table, later)
        if held.get("kind") == "object" and not name and not is_namespace:
            # Its owner has no attribute through which to fill it.
            return builder.hoist(reference, keyword or held["type"].lower())
        inner = f"{path}[{name}]" if name.isdigit() else f"{path}.{name or keyword}"
        return builder.expression(reference, inner, later if name or keyword else [])

    args = [argument(it) for it in record["args"]]
    args += [f"{name}={argument(it, name)}" for name, it in kwargs.items()]
    later.append((path, record))
    if not _lacks_constructor(builder, record):
        return call_of(made, args)
    if _REBUILT not in builder.draft.definitions:
        builder.draft.definitions.append(_REBUILT)
    return call_of(
        "rebuilt", [made, call_of(builder.expression(record["base"], path, later), args)]
    )


def optimizer(builder: Builder, record: Record, path: str, later: Later) -> str | None:
    """Its groups have all of its settings. Those of a large model are not listed in full."""
    lacking = len(builder.draft.lacking)
    made, groups = (builder.expression(record[it], path, []) for it in ("class", "groups"))
    if len(builder.draft.lacking) > lacking:
        return None
    builder.draft.gaps.append(f"the state of `{path}`, and its ties to a model")
    later.append((path, record))
    return call_of(made, [groups])


def _adapted(wrapper: Record) -> Reference:
    return next(
        filter(None, map(wrapper["members"].get, ("base_model", "model", "base_layer"))), None
    )


def _lacks_constructor(builder: Builder, record: Record) -> bool:
    """A model of transformers is built from its configuration. Others keep no arguments."""
    base = builder.snapshot.record(record.get("base")).get("name", "")
    return "through_library" in record and not base.endswith(".PreTrainedModel")


def complete(builder: Builder, path: str, record: Record) -> None:
    """What its constructor does not set."""
    if builder.built.setdefault(id(record), path) != path:
        return
    snapshot, needs = builder.snapshot, builder.needs
    members = snapshot.members(record)
    base = snapshot.record(record.get("base")).get("name", "builtins.object")
    is_users = snapshot.record(record.get("class")).get("kind") != "library"
    if record.get("is_module"):
        builder.draft.training[path] = members.get("training") is not False
        if not base.endswith(("Module", *_CONTAINERS)):
            _place(builder, path, record)
    if "groups" in record and needs.uses("step"):
        builder.draft.statements.append(_GRADIENTS.format(path))
    if base.endswith(".LightningModule") and needs.uses("log"):
        builder.draft.gaps.append(f"the Trainer of `{path}`")
    for name, held in record.get("state", {}).items():
        builder.assign(f"{path}.{name}", held)
    if record.get("hooked"):
        builder.draft.gaps.append(f"the hooks of `{path}`")
    if "through_library" in record and _REMADE[0] in members:
        members = {name: it for name, it in members.items() if name not in _REMADE}
        builder.draft.statements.append(f"{path}.__setstate__({{}})")
    for name, held in members.items():
        member = snapshot.record(held)
        is_listed = needs.every_member and base.endswith(".Module") and _is_registered(member)
        if _is_needed_by_library(builder, record, name, member):
            is_opaque = member.get("kind") in ("unknown", "object")
            if member.get("is_hidden") or (is_opaque and not member.keys() & {"args", "state"}):
                builder.draft.gaps.append(f"`{path}.{name}`, of type {member['type']}")
                continue
            is_listed = True
        if is_listed and name in record.get("buffers", ()) and needs.every_member:
            builder.assign(f"{path}._buffers[{name!r}]", held)
        elif is_listed and not name.isidentifier():
            builder.assign(
                f"{path}.{'_modules' if 'class' in member else '_parameters'}[{name!r}]", held
            )
        elif is_listed or name == "forward" or (is_users and needs.uses(name)):
            if name.isidentifier() and name != "training" and not name.startswith("__"):
                builder.assign(f"{path}.{name}", held)


def _is_needed_by_library(builder: Builder, record: Record, name: str, member: Record) -> bool:
    """The code that we copy is the program's, so it does not tell what a library's uses."""
    snapshot = builder.snapshot
    base = snapshot.record(record.get("base")).get("name", "")
    if name == "_hparams":
        return builder.needs.uses("hparams")
    if "through_library" not in record or name in _DESCRIPTIVE:
        return False
    if base.endswith(".PreTrainedModel"):  # The program may have replaced its head.
        return (
            "is_module" in member
            and "through_library" not in member
            and "weight" in member["members"]
        )
    if base.endswith(_CONTAINERS) and _is_registered(member):
        return False  # Those are the container's arguments.
    return base.endswith((".Module", *_CONTAINERS)) or not (
        name in ("weight", "bias") or name in record["buffers"] or name.startswith(_OWN_TABLES)
    )


def _is_registered(member: Record) -> bool:
    return member.get("kind") == "tensor" or ("class" in member and "is_module" in member)


def _place(builder: Builder, path: str, layer: Record) -> None:
    """A layer is built in float32 on the CPU."""
    pending = [layer]
    for record in pending:
        if record.get("kind") == "tensor" and "float" in record["dtype"]:
            moves = [f'"{record["device"]}"'] * (record["device"] != "cpu")
            moves += [f"torch.{record['dtype']}"] * (record["dtype"] != "float32")
            builder.draft.statements += [f"{path}.to({', '.join(moves)})"] * bool(moves)
            return
        if record.get("is_module") and len(pending) < _MOST_SEARCHED:
            pending += map(builder.snapshot.record, record.get("members", {}).values())
