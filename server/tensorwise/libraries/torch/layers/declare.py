"""How a layer is declared.

A layer is a constructor and an op. The constructor's parameters are annotated as an op's are
(see `ops.signature`), and all become attributes. The op takes the call's arguments first, and
any further parameter from the attribute of the same name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from tensorwise.base.assumptions import ON_LAST_BATCH
from tensorwise.engine.detectors import device_limits
from tensorwise.engine.flow import escape
from tensorwise.engine.registry import NAMES, library_class, method
from tensorwise.engine.tensors import tensor_calls
from tensorwise.engine.tensors.overrides import BUILT_PARTS
from tensorwise.libraries.torch.modules import MODULE, initialise
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.core import Fault
from tensorwise.model.machine import Machine
from tensorwise.model.module_tree import BUFFER, is_module, own_tensors
from tensorwise.model.values.dims import Dim, assumptions_of
from tensorwise.model.values.dtypes import FLOAT32, DType
from tensorwise.model.values.objects import Args, Builtin, Class, Function, Instance, Kwargs
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.unknown import MISSING, UNKNOWN, NotKnown, OneOf, Value, options_of
from tensorwise.ops.registry import Op, op_named
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, Signature
from tensorwise.ops.sizes import whole

UNSURE = "<unsure>"  # a member of a layer whose constructor could not be followed
UNLISTED = "<unlisted>"  # unknown, in a layer that has parameters which we cannot list
WEIGHT_SIZES = frozenset(
    ["in_features", "out_features", "in_channels", "out_channels", "hidden_size", "embedding_dim"]
)

Members: TypeAlias = dict[str, Value]
Assembler: TypeAlias = Callable[["Machine", Members, Kwargs], Members]
Constructor = TypeVar("Constructor", bound=Callable[..., Members | None])


def parameter(*shape: Dim) -> Tensor:
    result = Tensor(shape, FLOAT32, CONTIGUOUS)
    result.is_parameter = result.requires_grad = True
    return result


def buffer(*shape: Dim, dtype: DType = FLOAT32) -> Tensor:
    result = Tensor(shape, dtype, CONTIGUOUS)
    result.requires_grad = False
    return result


def optional(flag: Value, member: Tensor) -> Value:
    """A member that exists if `flag`, an argument annotated `Value`, is true."""
    if flag is None or isinstance(flag, int):
        return member if flag else None
    return OneOf((member, None))


def base_class(names: str) -> Class:
    """One of torch's private bases, which programs test for with `isinstance`."""
    return library_class(" ".join(f"torch.nn.{name}" for name in names.split()), MODULE)


def layer(
    names: str,
    forward: Op | Builtin | str,
    *bases: Class,
    inputs: str = "",
    settings: Signature | None = None,
) -> Callable[[Constructor], Constructor]:
    """Declares `torch.nn.<name>` for each name. Decorators may be stacked.

    forward: an op, its name (`F.relu`, `torch.conv2d`), or a model of the method itself.
    inputs: the op's parameters that the call's arguments fill, if they are not its first ones.
    settings: the constructor's parameters, if it does not list them itself.

    The constructor returns the members that it adds, which override its arguments; every tensor
    that is not a parameter is a buffer.
    """

    def register(constructor: Constructor) -> Constructor:
        signature = settings or Signature(constructor)

        def construct(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> None:
            if isinstance(self, Instance):
                _construct(run, self, constructor, signature, args, kwargs)
                _reset_parameters(run, self)

        def call(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> Value:
            if not isinstance(self, Instance):
                return UNKNOWN
            if inputs:
                kwargs.update(zip(inputs.split()[1:], args[1:], strict=False))
                args = args[:1]
            op = op_named(forward) if isinstance(forward, str) else forward
            assert isinstance(op, Op)
            if constructor.__annotations__["return"] == "None":
                # A subclass's own `weight` is not one of the layer's settings.
                for name in op.signature.names[len(args) :]:
                    if name not in (*signature.names, "training") and name in self.vars:
                        kwargs.setdefault(name, op.signature.defaults.get(name, UNKNOWN))
            return apply_with(run, self, op, args, kwargs)

        for name in names.split():
            cls = library_class(f"torch.nn.{name}", *(bases or (MODULE,)))
            method(cls, "__init__")(construct)
            method(cls, "forward")(forward.body if isinstance(forward, Builtin) else call)
        return constructor

    return register


def functional_layer(names: str, function: str, *bases: Class, without: str = "") -> None:
    """A layer that only keeps the settings of `F.<function>`, less those in `without`."""
    op = op_named(f"F.{function}")
    settings = op.signature.settings(without=("training", *without.split()))
    layer(names, op, *bases, settings=settings)(_no_members)


def _no_members(**settings: Value) -> None: ...


def _reset_parameters(run: Machine, module: Instance) -> None:
    """The constructor of a layer with weights ends by calling it, and it may replace them."""
    written = module.cls.find("reset_parameters")
    if isinstance(written, Function) and own_tensors(module, parameters=True, buffers=True):
        run.call(written, module)


def class_named(name: str) -> Class:
    cls = NAMES[f"torch.nn.{name}"]
    assert isinstance(cls, Class)
    return cls


def build(run: Machine, name: str, /, *args: Value, **kwargs: Value) -> Value:
    return run.invoke(class_named(name), args, kwargs)


def after_construction(names: str, called: bool = False) -> Callable[[Assembler], Assembler]:
    """Adds children to a declared layer, from its members and its `device` and `dtype` keywords.

    called: our `forward` calls the children, so it also holds for others put in their place.
    """

    def extend(cls: Class, assemble: Assembler) -> None:
        declared = cls.find("__init__")

        @method(cls, "__init__")
        def construct(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> None:
            default = UNKNOWN if UNKNOWN_KEYWORDS in kwargs else None
            factory = {name: kwargs.get(name, default) for name in ("device", "dtype")}
            run.invoke(declared, (self, *args), kwargs)
            if isinstance(self, Instance) and UNSURE not in self.vars:
                parts = assemble(run, dict(self.vars), factory)
                run.store(self, **parts)
                if not called:
                    built = tuple(pair for pair in parts.items() if is_module(pair[1]))
                    run.heap.bind(self, BUILT_PARTS, built)

    def register(assemble: Assembler) -> Assembler:
        for name in names.split():
            extend(class_named(name), assemble)
        return assemble

    return register


def apply_with(run: Machine, module: Instance, op: Op, args: Args, kwargs: Kwargs) -> Value:
    """Applies `op` to `args`, taking its other parameters from the module's attributes."""
    members = module.vars
    for name in op.signature.names[len(args) :]:
        if name not in kwargs and (value := members.get(name, MISSING)) is not MISSING:
            kwargs[name] = value
    if UNSURE in members:
        kwargs[UNKNOWN_KEYWORDS] = UNKNOWN
    return tensor_calls.apply(run, op, args, kwargs)


def record_for_last_batch(run: Machine, fault: Fault, op: Op, **operands: Tensor) -> None:
    """Full batches pass, so the layer's result stays known."""
    if may_blame(*operands.values()):
        assumptions = ON_LAST_BATCH.union(*(t.assumptions for t in operands.values()))
        run.blame(fault, op.name, dict(operands), assumptions)


def _construct(
    run: Machine,
    module: Instance,
    constructor: Callable[..., Members | None],
    signature: Signature,
    args: tuple[Value, ...],
    kwargs: dict[str, Value],
) -> None:
    initialise(run, module)
    vague = UNKNOWN if UNKNOWN_KEYWORDS in kwargs else None
    device, dtype = kwargs.pop("device", vague), kwargs.pop("dtype", vague)
    given: Members = {}
    made: Members = {}
    try:
        given = signature.assign(args, kwargs)
        for name in WEIGHT_SIZES.intersection(given):
            whole(given[name])
        operands = signature.convert(given)
        result = signature.invoke(constructor, operands)
        made = result if isinstance(result, dict) else {}
        settings = {**signature.defaults, **operands}
        # Parameters are listed in the order in which they were made.
        members = {name: value for name, value in settings.items() if name not in made} | made
    except (NotKnown, Fault) as problem:
        run.misfit_calls += not given
        if isinstance(problem, Fault):
            problem.op, problem.operands = module.cls.bare_name, given
            sizes = (value for value in given.values() if not isinstance(value, float))
            problem.assumptions |= assumptions_of(*sizes)
            run.record(problem)
        escape.entrust(run, (*args, *kwargs.values()))
        members = {UNSURE: UNKNOWN}
    for name, member in members.items():
        run.heap.bind(module, name, member)
        for tensor in options_of(member):
            if not isinstance(tensor, Tensor):
                continue
            if not tensor.is_parameter:
                run.heap.bind(module, BUFFER + name, True)
            if name not in made or tensor.site is not None or tensor in given.values():
                continue
            if not tensor.op:
                tensor.device = run.default_device if device is None else run.place(device)
                if tensor.dtype is FLOAT32:
                    tensor.dtype = run.default_dtype if dtype is None else run.dtype_of(dtype)
            tensor.op, tensor.site, tensor.layer = name, module.site, module
            device_limits.check_float64(run, tensor)
