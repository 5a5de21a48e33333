"""Finds the activation that made a tensor's values, and edits it where it is written."""

from __future__ import annotations

import ast

from tensorwise.base.results import Edit
from tensorwise.model.doubt.blame import may_blame_op
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Fault, Operation, Where
from tensorwise.model.facts.log import Facts
from tensorwise.model.provenance import MAX_STEPS
from tensorwise.model.values.tensor import Tensor
from tensorwise.syntax.parsed import Site
from tensorwise.syntax.walking import nodes_of
from tensorwise_rules import edits
from tensorwise_rules.edits import lines
from tensorwise_rules.queries import bindings
from tensorwise_rules.queries.bindings import is_same_path
from tensorwise_rules.queries.operands import callee_of, calls_directly, expression_of, step_place

# Ops that move or pick values without changing them.
REARRANGING = frozenset(
    """view reshape flatten unflatten view_as reshape_as squeeze unsqueeze permute transpose t T mT
    movedim swapaxes contiguous clone to getitem gather index_select masked_select select narrow
    expand expand_as repeat chunk split unbind rearrange cat concat stack""".split()
)
JOINING = frozenset(["cat", "concat", "stack"])
PROBABILITIES = frozenset(["softmax", "sigmoid", "expit"])
AFFINE = frozenset(["linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d"])
NEED_PROBABILITIES = "gt ge lt le round log multinomial bernoulli binary_cross_entropy"
FUNCTIONAL = "torch.nn.functional"


def is_loss(op: str) -> bool:
    return op.endswith(("loss", "entropy", "logits"))


def is_intact(tensor: Tensor) -> bool:
    """Whether its values are still those that its op gave."""
    rewritten = tensor.node is not None and tensor.node.op not in (tensor.op, "keep", "merge")
    return may_blame_op(tensor) and not rewritten and tensor.owner.written is None


def producer(tensor: object) -> Tensor | None:
    """The last step that changed the values. None if it is not sure."""
    for _ in range(MAX_STEPS):
        if not isinstance(tensor, Tensor) or not is_intact(tensor):
            return None
        if not tensor.inputs or (tensor.op and tensor.op not in REARRANGING):
            return tensor
        if (tensor.op in JOINING or not tensor.op) and len(tensor.inputs) > 1:
            if len({part.site.node if part.site else part for part in tensor.inputs}) > 1:
                return None
        tensor = tensor.inputs[0]
    return None


def operand_of(applied: Applied | Fault, name: str) -> Tensor | None:
    value = applied.operands.get(name)
    return value if isinstance(value, Tensor) else None


def argument_of(step: Tensor) -> Site | None:
    """The expression that the activation is applied to."""
    site = step.site
    if site is None or not isinstance(site.node, ast.Call) or not step.inputs:
        return None
    if step.layer is not None and not calls_directly(site, step.layer):
        return None
    return expression_of(site, step.inputs[0])


def is_shared(step: Tensor) -> bool:
    """Whether the layer that computed a step serves another place, such as an attention gate."""
    site, layer = step.site, step.layer
    if site is None or layer is None or layer.site is None:
        return False
    name = callee_of(site) if calls_directly(site, layer) else bindings.assigned_to(layer.site)
    if name is None:
        return False
    paths = (it for it in nodes_of(name.file.tree, type(name.node)) if is_same_path(it, name.node))
    return sum(not name.at(it).is_store for it in paths) > 1


def dropped(step: Tensor) -> tuple[Edit, ...]:
    """Edits after which the program goes on with the activation's input."""
    site, argument = step.site, argument_of(step)
    if site is not None and argument is not None:
        statement = site.statement
        match statement.node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if value is site.node:
                if name == argument.text and (removal := lines.remove(statement)):
                    return removal
        whole = isinstance(site.parent, ast.stmt) and "\n" not in argument.text
        return (edits.replace(site, argument.text if whole else edits.grouped(argument)),)
    made = step.layer.site if step.layer else None
    if made is None or not isinstance(made.node, ast.Call) or not _constructs(made, step):
        return ()
    parent = made.parent
    siblings: list[ast.expr] = getattr(parent, "args", None) or getattr(parent, "elts", [])
    if isinstance(parent, (ast.Call, ast.List)) and len(siblings) > 1 and siblings[-1] is made.node:
        is_named = any(isinstance(sibling, ast.Constant) for sibling in siblings)
        if not is_named and not _is_counted_from_end(made.at(parent)):
            return (edits.remove_item(made.at(parent), made.span),)
    nn, imports = edits.module_name(made, "torch.nn")
    return *imports, edits.replace(made, f"{nn}.Identity()")


def _is_counted_from_end(layers: Site) -> bool:
    """`model[-2]` would be another layer if the last one went."""
    name = bindings.assigned_to(layers)
    uses = [layers.at(read).parent for read in bindings.reads(name)] if name else []
    return any(isinstance(it, ast.Subscript) and layers.at(it.slice).has(ast.USub) for it in uses)


def is_needed_elsewhere(step: Tensor, facts: Facts) -> bool:
    """As by `model(x) > 0.5`, which would mean something else for other scores."""
    uses = facts.named(Applied, *NEED_PROBABILITIES.split())
    sources = (producer(use.operands.get("input")) for use in uses)
    places = (step_place(it) for it in sources if it and it.op == step.op)
    own = step_place(step)
    return any(it and own and it.node is own.node for it in places)


def _constructs(site: Site, step: Tensor) -> bool:
    """Whether it builds the step's layer, and for that step alone."""
    is_own = step.layer is not None and not is_shared(step)
    return is_own and getattr(site, "callee", None) is getattr(step.layer, "cls", None)


def respelled(call: Site, module: str, name: str) -> tuple[Edit, ...]:
    """The call goes to another member of `module`, spelled as its present callee is."""
    assert isinstance(call.node, ast.Call)
    if isinstance(call.node.func, ast.Attribute):
        return (edits.rename_method(call, name),)
    prefix, imports = edits.module_name(call, module)
    return *imports, edits.replace(call.at(call.node.func), f"{prefix}.{name}")


def as_logarithm(step: Tensor) -> tuple[Edit, ...]:
    """Edits that turn a softmax into `log_softmax`."""
    site = step.site
    if step.layer is None:
        return respelled(site, FUNCTIONAL, "log_softmax") if site and callee_of(site) else ()
    made = step.layer.site
    if made is None or not _constructs(made, step) or not step.layer.cls.name.endswith(".Softmax"):
        return ()
    return respelled(made, "torch.nn", "LogSoftmax")


def other_loss(where: Where, function: str, layer: str) -> tuple[Edit, ...]:
    """Edits that swap the loss for one that takes the same arguments."""
    site = where.layer.site if where.layer else where.site
    if not isinstance(site, Operation) or not isinstance(site.node, ast.Call):
        return ()
    if where.layer is None:
        return respelled(site, FUNCTIONAL, function)
    is_torchs = site.callee is where.layer.cls and where.layer.cls.site is None
    return respelled(site, "torch.nn", layer) if is_torchs else ()
