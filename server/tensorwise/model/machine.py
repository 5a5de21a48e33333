"""The state of one run of a program in one world, and what can be asked of it."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

from tensorwise.base.assumptions import NO_ASSUMPTIONS, Assumptions, Basis, assuming
from tensorwise.base.results import Cancelled
from tensorwise.base.source import Located
from tensorwise.model.census import Census
from tensorwise.model.doubt.blame import may_blame
from tensorwise.model.facts.calls import Applied
from tensorwise.model.facts.core import Call, Fact, Fault, Loop, Where
from tensorwise.model.facts.gaps import Gap, UnseenBackward
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.training import Event
from tensorwise.model.frames import Frame, OverBudget
from tensorwise.model.hints import Bindings
from tensorwise.model.members import Members
from tensorwise.model.values.containers import Items
from tensorwise.model.values.devices import CPU, CUDA, MPS, SOME_GPU, Device, parse_device
from tensorwise.model.values.dims import Dim, Poly, symbol
from tensorwise.model.values.drawn import Draws
from tensorwise.model.values.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType
from tensorwise.model.values.heap import Heap, Namespace
from tensorwise.model.values.objects import Args, Builtin, Class, Function, Kwargs, Modelled, Scope
from tensorwise.model.values.tensor import Kin, Shape, Tensor
from tensorwise.model.values.unknown import Cause, Reason, Unknown, Value, without_none
from tensorwise.project.library_source import LibrarySource
from tensorwise.project.workspace import Workspace
from tensorwise.syntax.parsed import ParsedFile, Site

T = TypeVar("T")
MAX_STEPS = 400_000  # statements and ops, for one file in one world
CANCEL_CHECK_STEPS = 64
# What a library's code does to the program. How it is written is not ours to judge.
_OF_ANY_CODE = (Applied, Event, Gap, UnseenBackward)


class Recall(Protocol):
    """A recording of a real run. It gives back what it is given, with the unknowns filled in."""

    def value(self, run: Machine, target: ast.expr | ast.arg, value: Value) -> Value: ...

    def layer(self, run: Machine, name: str, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]: ...


class Machine(ABC):
    """Values, libraries and the engine's own parts call this, and never the class that has them."""

    def __init__(
        self,
        file: ParsedFile,
        workspace: Workspace,
        gpu: bool,
        cancelled: Callable[[], bool] | None = None,
    ) -> None:
        self.entry = file
        self.workspace = workspace
        self.cancelled = cancelled
        self.heap = Heap()
        self.members = Members()  # of unknown objects
        self.facts = Facts(self.heap.seen, file, workspace.read.values())
        self.bindings: Bindings | None = None
        self.census: Census | None = None
        self.recall: Recall | None = None
        self.watched: Container[str] = ()  # the ops and calls that rules want to hear of
        self.on_op: Callable[..., None] | None = None  # hears of each op; see `ide.overview`
        self.modules: dict[Path, Modelled] = {}
        self.exposed_files: set[Path] = set()  # unknown code has had their names
        self.libraries: dict[str, LibrarySource | None] = {}  # by package; None if it is not read
        self.library_modules: dict[Path, Modelled] = {}
        self.draws = Draws()
        self.constants: dict[Tensor, list[float]] = {}  # see `engine.installed.constants`
        self.crashes: list[tuple[Site, str]] = []

        # The world, and torch's global switches. None is unknown.
        self.gpu = gpu
        self.on_mac = False  # then the GPU is Apple's, and otherwise NVIDIA's
        self.asked_for_gpu = False
        self.asked_for_mps = False
        self.minds_machine = False  # something has happened that goes otherwise on another
        # Tensors and their copies on a device, which on the CPU are one; with the heap's moment.
        self.moved: dict[Tensor, int] = {}
        self.grad_enabled: bool | None = True
        self.inference: Site | None = None  # what has surely turned inference mode on
        self.autocast: dict[str | None, DType | None] = {}  # by device type
        self.current_gpu: Device = Device("cuda", 0)
        self.default_device: Device | None = CPU
        self.default_dtype: DType | None = FLOAT32

        # Where the run is.
        self.frame = Frame(file, Scope(None))
        self.site = Site(file, ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0))
        self.call_stack: Call | None = None
        self.loops: tuple[Loop, ...] = ()
        self.module_depth = 0
        self.undecided = 0  # branches under way that may not be taken
        self.muted = 0
        self.seeded = False
        self.relied = NO_ASSUMPTIONS  # by the expression under way; see `engine.assuming`
        self.importing = False
        self.hasty = False  # another world has been run in full, and only faults are looked for

        # Counters, compared before and after a piece of code to learn what it did.
        self.steps = 0
        self.import_steps = 0
        self.library_steps = 0
        self.unknown_calls = 0  # of code that may change what it is given
        self.misfit_calls = 0  # with arguments that their callee does not take
        self.in_library = False  # then `steps` counts those of one call into a library
        self.last_work = 0  # the step of the latest op or new layer
        self.layer_picks = 0  # modules built, or picked out of a container
        self.ops = 0
        self.model_calls = 0
        self.path_uses = 0
        self.loader_passes = 0
        self.backward_passes = 0
        self.random_moves = 0  # see `Tensor.moves`
        self.doubts = 0  # comparisons with a tensor's size that could not be decided
        self._next_check = 0
        # Past this many steps, a call is followed only into code of this file that has not run.
        self.allowance = MAX_STEPS

        self.defined: list[Function | Class] = []  # in the entry file
        self.entered: set[ast.AST] = set()
        self.fruitless: dict[ast.AST, int] = {}  # steps of functions that ran no op
        self.settled_loops: dict[tuple[ast.AST, ast.AST | None], bool] = {}  # whether costly
        self.called: list[Function] = []
        self.looked_up: list[tuple[Scope, str]] = []  # variables, other than by a name in the code
        self.names_read: set[str] = set()  # attributes, of any object
        self.recordings: dict[object, Any] = {}  # of calls, for replay
        # Constants as fingerprints list them, by `id`. Each entry keeps its constant alive.
        self.described: dict[int, tuple[object, ...]] = {}
        self.mappers: tuple[Call | None, ...] = ()  # the calls from which `Dataset.map` is running
        self._answers: dict[object, Any] = {}

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Value: ...

    @abstractmethod
    def execute(self, body: list[ast.stmt]) -> None: ...

    @abstractmethod
    def assign(
        self,
        target: ast.expr,
        value: Value,
        hinted: bool = True,
        relied: Assumptions = NO_ASSUMPTIONS,
    ) -> None: ...

    @abstractmethod
    def invoke(self, callee: Value, args: Args, kwargs: Kwargs) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value: ...

    @abstractmethod
    def set_attribute(self, owner: Value, name: str, value: Value) -> None: ...

    @abstractmethod
    def item(self, owner: Value, index: Value) -> Value: ...

    @abstractmethod
    def set_item(self, owner: Value, index: Value, value: Value) -> None: ...

    @abstractmethod
    def iterate(self, value: Value) -> Items: ...

    @abstractmethod
    def length(self, value: Value) -> Dim: ...

    @abstractmethod
    def truth(self, value: Value) -> bool | None: ...

    @abstractmethod
    def operate(self, name: str, left: Value, right: Value) -> Value: ...

    def once(self, question: Callable[[Machine, str], T], subject: str) -> T:
        """For what holds throughout the run, such as the release of a library."""
        if (key := (question, subject)) not in self._answers:
            self._answers[key] = question(self, subject)
        answer: T = self._answers[key]
        return answer

    @property
    def has_gpu(self) -> bool:
        """Asking makes the analysis try the other world too."""
        self.asked_for_gpu = True
        return self.gpu

    def is_available(self, kind: str) -> bool:
        """The answer to a program that asks for "cuda", for "mps" or for any "accelerator"."""
        if kind == "mps":
            self.asked_for_mps = True
            return self.on_mac
        return self.has_gpu and not (kind == "cuda" and self.on_mac)

    def can_use(self, device: Device | None) -> bool:
        """If not, the program has already failed where it put something there.

        The first world has whatever GPU a program names without asking for it.
        """
        if device is None or device == CPU:
            return True
        if self.on_mac:
            return device.type != "cuda"
        return self.gpu and not (device.type == "mps" and self.asked_for_mps)

    def note_moved(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            self.moved.setdefault(tensor, self.heap.seen.moment)

    def tick(self) -> None:
        self.steps += 1
        if self.steps >= self._next_check:
            self._next_check = self.steps + CANCEL_CHECK_STEPS
            if self.steps > MAX_STEPS:
                self._next_check = 0
                raise OverBudget
            if self.cancelled is not None and self.cancelled():
                raise Cancelled

    def count_from(self, steps: int) -> None:
        self.steps = self.last_work = steps
        self._next_check = 0

    def at(self, node: Located) -> None:
        self.site = Site(self.frame.file, node)

    def lose(self, cause: Cause, subject: str = "") -> Unknown:
        return Unknown(Reason(cause, subject), (self.frame.outside or self).site)

    def call(self, callee: Value, /, *args: Value, **kwargs: Value) -> Value:
        return self.invoke(callee, args, kwargs)

    def call_method(self, receiver: Value, name: str, /, *args: Value, **kwargs: Value) -> Value:
        return self.invoke(self.attribute(receiver, name), args, kwargs)

    def record(self, fact: Fact) -> None:
        if self.muted and not fact.outlasts_muting:
            return
        outside = self.frame.outside
        if outside is not None and not (fact.outlasts_muting and isinstance(fact, _OF_ANY_CODE)):
            # A library's own tests keep away much that we cannot rule out.
            if not isinstance(fact, Fault) or self.undecided > outside.undecided:
                return
        frame, site, loops = outside[:3] if outside else (self.frame, self.site, self.loops)
        fact.where = Where(
            site,
            frame.scope,
            self.call_stack,
            loops,
            self.seeded,
            self.grad_enabled,
            self.undecided,
            self.heap.seen.moment,
            library=self.site if outside else None,
        )
        if isinstance(fact, Fault):
            fact.__traceback__ = fact.__context__ = None
            fact.assumptions = fact.bearing(fact.assumptions)
            if self.frame.chosen and all(loop.in_module for loop in self.loops):
                fact.rest_on(self.frame.chosen)  # what follows an early `return` is its other arm
        self.facts.records.append(fact)

    def blame(
        self,
        fault: Fault,
        op: str,
        operands: Kwargs | None = None,
        assumptions: Assumptions = NO_ASSUMPTIONS,
    ) -> bool:
        """Records that `op` raises, unless a tensor that the fault names may not be blamed."""
        if not may_blame(*(part for part in vars(fault).values() if isinstance(part, Tensor))):
            return False
        fault.op, fault.operands = op, operands or {}
        fault.assumptions |= assumptions
        self.record(fault)
        return True

    def store(self, owner: Namespace, /, **members: Value) -> None:
        for name, value in members.items():
            self.heap.bind(owner, name, value)

    @contextmanager
    def muting(self, active: bool = True) -> Iterator[None]:
        """Nothing that happens inside is reported."""
        before = self.muted
        self.muted += active
        try:
            yield
        finally:
            if active:
                self.muted = before

    @contextmanager
    def switched(self, **fields: object) -> Iterator[None]:
        """Sets these fields of the run for the length of a block."""
        before = {name: getattr(self, name) for name in fields}
        vars(self).update(fields)
        try:
            yield
        finally:
            vars(self).update(before)

    def place(self, spec: Value) -> Device | None:
        """Where `device=spec` puts a tensor."""
        spec = without_none(spec)
        device = SOME_GPU if isinstance(spec, Poly) else parse_device(spec)
        if device == Device("mps") or (self.on_mac and device and isinstance(spec, (int, Poly))):
            return MPS
        return self.current_gpu if device == CUDA else device

    def place_on_gpu(self, spec: Value) -> Device:
        """Where `.cuda(spec)` puts a tensor."""
        return self.current_gpu if spec is None else self.place(spec) or SOME_GPU

    def dtype_of(self, spec: Value) -> DType | None:
        """What `dtype=spec` asks for."""
        return dtype_named(spec)

    def assume_shape(self, tensor: Tensor, shape: Shape, assumption: str | None) -> None:
        """The way in which a tensor of unknown rank is used has told us its shape."""
        if tensor.is_summary:
            return  # it stands for several, which need not be alike
        shapes = {tensor: shape}
        kin = tensor.relatives() if tensor.shape is None else Kin()
        if len(shape) > 1 and tensor in kin and not any(other.is_summary for other in kin):
            last = shape[-1] if tensor.trailing is None else symbol(minimum=0)
            others = (other for other in kin if other.shape is None and other is not tensor)
            shapes |= {other: (*shape[:-1], other.trailing or last) for other in others}
        for member, sizes in shapes.items():
            self._set_shape(member, sizes, assumption)
            if self.bindings is not None and member in kin and not kin.is_tested:
                self.bindings.learn(member, self.undecided)

    def _set_shape(self, tensor: Tensor, shape: Shape, assumption: str | None) -> None:
        self.heap.set(tensor, "shape", shape)
        self.heap.set(tensor, "trailing", None)
        if assumption is not None:
            seeded = assuming(Basis.SEEDED_RANK, assumption)
            self.heap.set(tensor, "assumptions", tensor.assumptions | seeded)


PYTHON_DTYPES = {"builtins.float": FLOAT64, "builtins.int": INT64, "builtins.bool": BOOL}


def dtype_named(spec: Value) -> DType | None:
    if isinstance(spec, Builtin):
        return PYTHON_DTYPES.get(spec.name)
    return spec if isinstance(spec, DType) else None
