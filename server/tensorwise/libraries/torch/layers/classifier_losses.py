"""Losses that hold the classifier's last layer themselves."""

from __future__ import annotations

from tensorwise.engine.registry import method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.libraries.torch.layers.declare import (
    UNLISTED,
    Members,
    after_construction,
    apply_with,
    build,
    class_named,
    layer,
)
from tensorwise.libraries.torch.layers.losses import LOSS
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import record, sure_items
from tensorwise.model.values.dims import Dim, as_dim, product
from tensorwise.model.values.objects import Builtin, Instance, Kwargs
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import UNKNOWN, Value
from tensorwise.ops.linear import linear
from tensorwise.ops.registry import Autocast, Op, op_named


def _classes(members: Members) -> tuple[Dim, ...]:
    extra = sure_items(members.get("out_features"))
    return tuple(map(as_dim, (members["num_classes"], *extra)))


def _linear_loss(run: Machine, self: Instance, input: Value, target: Value) -> Value:
    weight = run.attribute(run.attribute(self, "linear"), "weight")
    weight = run.call_method(weight, "unflatten", 0, _classes(self.vars))
    op = op_named("torch.nn.functional.linear_cross_entropy")
    return apply_with(run, self, op, (input, weight, target), {})


@layer("LinearCrossEntropyLoss", Builtin("forward", _linear_loss), LOSS)
def linear_cross_entropy(
    in_features: Dim,
    num_classes: Dim,
    *,
    out_features: Value = (),
    bias: Value = False,
    reduction: Value = "mean",
    weight: Value = None,
    ignore_index: Value = None,
    label_smoothing: Value = 0.0,
    options: Value = None,
) -> None: ...


@after_construction("LinearCrossEntropyLoss")
def _add_linear(run: Machine, given: Members, factory: Kwargs) -> Members:
    classes = product(_classes(given))
    return {"linear": build(run, "Linear", given["in_features"], classes, given["bias"], **factory)}


def _log_prob(input: Tensor, weight: Tensor, n_classes: Dim) -> Tensor:
    return linear(input, Tensor((n_classes, weight.dims[-1]), weight.dtype))


def _target_log_prob(input: Tensor, weight: Tensor, target: Tensor) -> Value:
    dtype = linear(input, weight).dtype
    return record(output=Tensor(target.shape, dtype), loss=Tensor((), dtype))


_LOG_PROB = Op("log_softmax", _log_prob, autocast=Autocast.UNKNOWN)
_ADAPTIVE = Op("adaptive_log_softmax", _target_log_prob, autocast=Autocast.UNKNOWN)


def _head_weight(run: Machine, module: Value) -> Value:
    return run.attribute(run.attribute(module, "head"), "weight")


def _adaptive_loss(run: Machine, self: Value, input_: Value, target_: Value) -> Value:
    return tensor_calls.apply(run, _ADAPTIVE, (input_, _head_weight(run, self), target_), {})


@layer("AdaptiveLogSoftmaxWithLoss", Builtin("forward", _adaptive_loss))
def adaptive_softmax(
    in_features: Dim,
    n_classes: Dim,
    cutoffs: Value,
    div_value: Value = 4.0,
    head_bias: Value = False,
) -> Members:
    return {UNLISTED: UNKNOWN}  # the clusters of rare classes


@after_construction("AdaptiveLogSoftmaxWithLoss")
def _add_head(run: Machine, given: Members, factory: Kwargs) -> Members:
    head = build(run, "Linear", given["in_features"], UNKNOWN, given["head_bias"], **factory)
    return {"head": head}


@method(class_named("AdaptiveLogSoftmaxWithLoss"), "log_prob")
def _all_log_probs(run: Machine, self: Value, input: Value) -> Value:
    operands = (input, _head_weight(run, self), run.attribute(self, "n_classes"))
    return tensor_calls.apply(run, _LOG_PROB, operands, {})
