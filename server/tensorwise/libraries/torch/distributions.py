"""The common classes of `torch.distributions`."""

from __future__ import annotations

from tensorwise.engine.flow import escape
from tensorwise.engine.registry import function, method, snake_case
from tensorwise.engine.tensors import tensor_calls
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Size
from tensorwise.model.values.dtypes import FLOAT32, INT64
from tensorwise.model.values.joins import join_tensors
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import MISSING, NotKnown, Value
from tensorwise.ops.common import broadcast
from tensorwise.ops.registry import Op
from tensorwise.ops.signature import Dims, Operand

PACKAGE = "torch.distributions."


class Distribution(Modelled):
    """`template` has the shape of one sample, and the dtype, device and graph of the parameters."""

    all_need_grad = False  # every parameter does
    is_truthy = True

    def __init__(
        self, template: Tensor, event_rank: int, indices: bool, members: dict[str, Value]
    ) -> None:
        self.template = template
        self.event_rank = event_rank  # how many of the last axes make up one event
        self.indices = indices  # samples are int64
        self.members = members

    def partial(self, value: Value) -> Value:
        """A result that depends on some parameters only, which may not be those that need grad."""
        if isinstance(value, Tensor) and value.requires_grad and not self.all_need_grad:
            value.requires_grad = None
        return value

    def attribute(self, run: Machine, name: str) -> Value:
        shape = self.template.shape
        if name in self.members:
            return self.members[name]
        if name in ("batch_shape", "event_shape") and shape is not None:
            split = len(shape) - self.event_rank
            return Size(shape[:split] if name == "batch_shape" else shape[split:])
        if name in ("mean", "variance", "stddev") and not self.indices:
            return self.partial(run.call(_DRAW, self.template, (), False))
        return escape.unknown_from(self)

    def join(self, other: Modelled) -> Value:
        assert isinstance(other, Distribution)
        if (self.event_rank, self.indices) != (other.event_rank, other.indices):
            return MISSING
        template = join_tensors(self.template, other.template)
        return Distribution(template, self.event_rank, self.indices, {})

    def held(self) -> tuple[Value, ...]:
        return (self.template,)


def _without_events(shape: Shape | None, count: int) -> Shape | None:
    if shape is not None and len(shape) < count:
        raise NotKnown
    return None if shape is None else shape[: len(shape) - count]


def _combine(first: Operand, second: Operand | None = None) -> Tensor:
    operands = (first,) if second is None else (first, second)
    dtypes = {operand.dtype for operand in operands if not operand.is_scalar} or {FLOAT32}
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    return Tensor(broadcast(None, *operands).shape, dtype if dtype and dtype.is_float else None)


def _multivariate(loc: Tensor, spread: Tensor) -> Tensor:
    return _combine(loc, Tensor(_without_events(spread.shape, 1), spread.dtype))


def _reduce(template: Tensor, count: int) -> Tensor:
    return Tensor(_without_events(template.shape, count), template.dtype)


def _draw(template: Tensor, sample_shape: Dims, indices: bool) -> Tensor:
    shape = None if template.shape is None else (*sample_shape, *template.shape)
    return Tensor(shape, INT64 if indices else template.dtype)


def _score(template: Tensor, value: Operand, count: int) -> Tensor:
    plain = value.dtype is template.dtype or (value.dtype is INT64 and template.dtype is FLOAT32)
    shape = _without_events(broadcast(None, template, value).shape, count)
    return Tensor(shape, template.dtype if plain else None)


_COMBINE = Op("distribution", _combine)
_EXPAND = Op("distribution", _combine, grad_from_first=True)
_MULTIVARIATE = Op("distribution", _multivariate)
_REDUCE = Op("distribution", _reduce)
_ENTROPY = Op("entropy", _reduce)
_DRAW = Op("rsample", _draw)
_SAMPLE = Op("sample", _draw, differentiable=False)
_LOG_PROB = Op("log_prob", _score)
_DIVERGENCE = Op("kl_divergence", _score)


def _declare(classes: str, parameters: str, event_rank: int = 0) -> None:
    names = parameters.split()

    @function(" ".join(f"{it} {snake_case(it)}.{it}" for it in classes.split()), PACKAGE)
    def construct(
        called: str, run: Machine, *args: Value, validate_args: Value = None, **kwargs: Value
    ) -> Value:
        name = called.rpartition(".")[2]
        named = {**dict(zip(names, args, strict=False)), **kwargs}
        given = {key: named[key] for key in names if named.get(key) is not None}
        if not given or not named.keys() <= set(names):
            raise NotKnown
        op = _MULTIVARIATE if name == "MultivariateNormal" else _COMBINE
        template = combined = tensor_calls.apply(run, op, tuple(given.values()), {})
        if name == "Categorical":
            template = tensor_calls.apply(run, _REDUCE, (combined, 1), {})
        if not isinstance(template, Tensor):
            return template
        # Torch broadcasts the parameters, and derives each kind of score from the other.
        members: dict[str, Value] = dict.fromkeys(names if len(given) == 1 else (), combined)
        for key, value in given.items():
            if len(given) > 1 and isinstance(value, Tensor) and (op is _COMBINE or key == "loc"):
                members[key] = tensor_calls.apply(run, _EXPAND, (value, combined), {})
        result = Distribution(template, event_rank, name == "Categorical", members)
        result.all_need_grad = all(getattr(p, "requires_grad", False) for p in given.values())
        return result


_declare("Normal LogNormal Laplace Cauchy Gumbel", "loc scale")
_declare("Uniform", "low high")
_declare("Beta", "concentration1 concentration0")
_declare("Gamma", "concentration rate")
_declare("Exponential Poisson", "rate")
_declare("Bernoulli Categorical", "probs logits")
_declare("OneHotCategorical", "probs logits", event_rank=1)
_declare("Dirichlet", "concentration", event_rank=1)
_declare("MultivariateNormal", "loc covariance_matrix precision_matrix scale_tril", event_rank=1)


@function(f"{PACKAGE}Independent {PACKAGE}independent.Independent")
def _independent(
    run: Machine,
    base_distribution: Value,
    reinterpreted_batch_ndims: Value,
    validate_args: Value = None,
) -> Value:
    base, count = base_distribution, reinterpreted_batch_ndims
    if not isinstance(base, Distribution) or not isinstance(count, int):
        raise NotKnown
    result = Distribution(base.template, base.event_rank + count, base.indices, {"base_dist": base})
    result.all_need_grad = base.all_need_grad
    return result


@method(Distribution, "sample")
def _sample(run: Machine, self: Distribution, sample_shape: Value = ()) -> Value:
    return tensor_calls.apply(run, _SAMPLE, (self.template, sample_shape, self.indices), {})


@method(Distribution, "rsample")
def _rsample(run: Machine, self: Distribution, sample_shape: Value = ()) -> Value:
    return run.call(_DRAW, self.template, sample_shape, self.indices)


@method(Distribution, "log_prob")
def _log_prob(run: Machine, self: Distribution, value: Value) -> Value:
    return run.call(_LOG_PROB, self.template, value, self.event_rank)


@method(Distribution, "entropy")
def _entropy(run: Machine, self: Distribution) -> Value:
    return self.partial(run.call(_ENTROPY, self.template, self.event_rank))


@function(f"{PACKAGE}kl_divergence {PACKAGE}kl.kl_divergence")
def _kl_divergence(run: Machine, p: Value, q: Value) -> Value:
    if not isinstance(p, Distribution) or not isinstance(q, Distribution):
        raise NotKnown
    return run.call(_DIVERGENCE, p.template, q.template, p.event_rank)
