"""`create_feature_extractor`, which the source builds by tracing. We listen to its layers."""

from __future__ import annotations

from tensorwise.engine.flow import escape
from tensorwise.engine.flow.control import Jump, land
from tensorwise.engine.registry import function, harmless, method
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.model.frames import Landing
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import children, walk
from tensorwise.model.values.containers import Dict, items_of
from tensorwise.model.values.objects import Builtin, Class, Instance
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, Value

PACKAGE = "torchvision.models.feature_extraction"
# It keeps only the layers that lead to its results, which we do not work out.
EXTRACTOR = Class("torch.fx.GraphModule", (MODULE,), opaque=True)
SOURCE = "<source>"


class _Source:
    """Hidden from the module tree, as the extractor holds the model's children itself."""

    def __init__(self, model: Instance, taps: dict[Instance, Value], keys: list[Value]) -> None:
        self.model, self.taps, self.keys = model, taps, keys


function(f"{PACKAGE}.get_graph_node_names")(harmless)


@function(f"{PACKAGE}.create_feature_extractor")
def _create(run: Machine, model: Value, return_nodes: Value) -> Value:
    listed = items_of(return_nodes)
    if isinstance(return_nodes, Dict) and return_nodes.entries.others is MISSING:
        keys = return_nodes.entries.known
    elif isinstance(listed, tuple):
        keys = {name: name for name in listed}
    else:
        raise NotKnown
    if not isinstance(model, Instance):
        raise NotKnown
    taps = {module: keys[path] for path, module in walk(model) if path in keys}
    extractor = Instance(EXTRACTOR, run.site)
    initialise(run, extractor)
    extractor.vars.update((str(name), child) for name, child in children(model))
    extractor.vars[SOURCE] = _Source(model, taps, list(keys.values()))
    return extractor


@method(EXTRACTOR, "forward")
def _forward(run: Machine, self: Instance, x: Value) -> Value:
    source = self.vars.get(SOURCE)
    if not isinstance(source, _Source) or any("forward" in it.vars for it in source.taps):
        return escape.unknown_from(x)
    found: dict[Value, Value] = {}
    end = Landing(run.heap.mark())

    def listen(module: Instance, key: Value) -> Builtin:
        forward = run.attribute(module, "forward")

        def heard(run: Machine, /, *args: Value, **kwargs: Value) -> Value:
            result = run.invoke(forward, args, kwargs)
            found.setdefault(key, UNKNOWN if run.undecided > undecided else result)
            if len(found) == len(source.keys):
                raise Jump(end)  # the rest of the model is not part of the extractor
            return result

        return Builtin("listen", heard)

    undecided = run.undecided
    listeners = {module: listen(module, key) for module, key in source.taps.items()}
    try:
        for module, listener in listeners.items():
            module.vars["forward"] = listener
        # A node that is an op, not a layer, may come before whatever fails.
        with run.muting(len(source.taps) < len(source.keys)):
            land(run, end, lambda: run.call_method(source.model, "forward", x))
    finally:
        for module in listeners:
            module.vars.pop("forward", None)
    if len(found) < len(source.keys):
        escape.lose_graph(x)
    return Dict(found | {key: UNKNOWN for key in source.keys if key not in found})
