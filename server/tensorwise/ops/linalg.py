"""`torch.linalg`: norms, decompositions and solvers, over batches of matrices."""

from __future__ import annotations

from tensorwise.model.facts.shapes import InnerMismatch, SizeMismatch
from tensorwise.model.values.containers import record
from tensorwise.model.values.dims import Dim, differs, equal, less, symbol
from tensorwise.model.values.dtypes import COMPLEX_OF, INT64, DType
from tensorwise.model.values.tensor import Shape, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.axes import matrix_transpose
from tensorwise.ops.common import axis_of, broadcast, broadcast_shapes, need_least_rank
from tensorwise.ops.kinds import real_of
from tensorwise.ops.matmul import matmul
from tensorwise.ops.reductions import reduced
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.signature import Ints, Number, Tensors
from tensorwise.ops.windows import is_empty, require_floating

VAGUE = Autocast.UNKNOWN


def _real(input: Tensor) -> DType | None:
    return real_of(require_floating(input))


def _matrices(input: Tensor) -> tuple[Shape, Dim, Dim]:
    need_least_rank(input, 2, 3)
    return input.dims[:-2], input.dims[-2], input.dims[-1]


def _squares(input: Tensor) -> tuple[Shape, Dim]:
    batch, rows, columns = _matrices(input)
    if differs(rows, columns):
        raise SizeMismatch(input, input, -2, -1)
    return batch, rows


def _smaller(left: Dim, right: Dim) -> Dim:
    first = less(left, right)
    return symbol() if first is None else left if first else right


@op("torch.linalg.norm", autocast=VAGUE)
@op("torch.linalg.vector_norm", saves="input result", autocast=Autocast.FLOAT32_ON_GPU)
def norm(
    input: Tensor,
    ord: Number = None,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: Value = None,
) -> Tensor:
    if dtype is not None or is_empty(input):
        raise NotKnown
    return Tensor(reduced(input, dim, keepdim, None).shape, _real(input))


@op("torch.linalg.matrix_norm", autocast=VAGUE)
def matrix_norm(
    input: Tensor,
    ord: Number = "fro",
    dim: Ints = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Value = None,
) -> Tensor:
    return norm(input, ord, dim, keepdim, dtype=dtype)


@op("inverse matrix_exp torch.linalg.inv torch.linalg.matrix_exp", autocast=VAGUE)
def inverse(input: Tensor) -> Tensor:
    if input.shape is not None:
        _squares(input)
    return Tensor(input.shape, require_floating(input))


@op("cholesky cholesky_inverse torch.linalg.cholesky", autocast=VAGUE)
def cholesky(input: Tensor, upper: Number = False) -> Tensor:
    if is_empty(input):
        raise NotKnown
    return inverse(input)


@op("matrix_power torch.linalg.matrix_power", autocast=VAGUE)
def matrix_power(input: Tensor, n: Number) -> Tensor:
    _squares(input)
    return Tensor(input.shape, input.dtype)


@op("pinverse torch.linalg.pinv", autocast=VAGUE)
def pinv(
    input: Tensor,
    rcond: float | None = None,
    hermitian: Number = False,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> Tensor:
    batch, rows, columns = _matrices(input)
    return Tensor((*batch, columns, rows), require_floating(input))


@op("det logdet torch.linalg.det", autocast=VAGUE)
def det(input: Tensor) -> Tensor:
    return Tensor(_squares(input)[0], require_floating(input))


@op("slogdet torch.linalg.slogdet", autocast=VAGUE)
def slogdet(input: Tensor) -> Value:
    sign = det(input)
    return record(sign=sign, logabsdet=Tensor(sign.shape, _real(input)))


@op("torch.linalg.matrix_rank", differentiable=False)
def matrix_rank(
    input: Tensor,
    tol: float | None = None,
    hermitian: Number = False,
    *,
    atol: float | None = None,
    rtol: float | None = None,
) -> Tensor:
    return Tensor(_matrices(input)[0], INT64)


@op("torch.linalg.eigvalsh", autocast=VAGUE)
def eigvalsh(input: Tensor, UPLO: Value = "L") -> Tensor:
    batch, size = _squares(input)
    return Tensor((*batch, size), _real(input))


@op("torch.linalg.eigh", autocast=VAGUE)
def eigh(input: Tensor, UPLO: Value = "L") -> Value:
    return record(eigenvalues=eigvalsh(input), eigenvectors=inverse(input))


@op("torch.linalg.eigvals", autocast=VAGUE)
def eigvals(input: Tensor) -> Tensor:
    real = eigvalsh(input)
    return Tensor(real.shape, real.dtype and COMPLEX_OF.get(real.dtype))


@op("torch.linalg.eig", autocast=VAGUE)
def eig(input: Tensor) -> Value:
    values = eigvals(input)
    return record(eigenvalues=values, eigenvectors=Tensor(input.shape, values.dtype))


@op("torch.linalg.svdvals", autocast=VAGUE)
def svdvals(input: Tensor, *, driver: Value = None) -> Tensor:
    batch, rows, columns = _matrices(input)
    return Tensor((*batch, _smaller(rows, columns)), _real(input))


@op("torch.linalg.svd", autocast=VAGUE)
def svd(input: Tensor, full_matrices: bool = True, *, driver: Value = None) -> Value:
    left, values, right = _singular(input, full_matrices)
    return record(U=left, S=values, Vh=Tensor(matrix_transpose(right).shape, input.dtype))


@op("svd", autocast=VAGUE)
def old_svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Value:
    left, values, right = _singular(input, not (some and compute_uv))
    return record(U=left, S=values, V=right)


def _singular(input: Tensor, is_full: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The left vectors, the values and the right vectors. The vectors are columns."""
    batch, *sides = _matrices(input)
    values = svdvals(input)
    left, right = (
        Tensor((*batch, n, n if is_full else values.dims[-1]), input.dtype) for n in sides
    )
    return left, values, right


@op("torch.linalg.qr", autocast=VAGUE)
def qr(input: Tensor, mode: str = "reduced") -> Value:
    batch, rows, columns = _matrices(input)
    inner = rows if mode == "complete" else _smaller(rows, columns)
    dtype = require_floating(input)
    return record(
        Q=Tensor((0,) if mode == "r" else (*batch, rows, inner), dtype),
        R=Tensor((*batch, inner, columns), dtype),
    )


@op("torch.linalg.solve", autocast=VAGUE)
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    batch, size = _squares(A)
    if not left or B.rank == 0:
        raise NotKnown
    if B.rank == 1 or (B.rank == A.rank - 1 and all(map(equal, B.dims, A.dims))):
        if differs(size, B.dims[-1]):
            raise InnerMismatch(A, B, -1, -1)
        return Tensor((*batch, size), require_floating(A))
    if B.rank == A.rank - 1 and not any(map(differs, B.dims, A.dims)):
        raise NotKnown  # it may be a batch of vectors
    return solve_triangular(A, B)


@op("torch.linalg.solve_triangular", autocast=VAGUE)
def solve_triangular(
    A: Tensor, B: Tensor, *, upper: Number = True, left: bool = True, unitriangular: Number = False
) -> Tensor:
    batch, size = _squares(A)
    own, rows, columns = _matrices(B)
    if differs(size, rows if left else columns):
        raise InnerMismatch(A, B, -1, -2 if left else -1)
    shape = (*broadcast_shapes(A, B, batch, own, offset=2), rows, columns)
    return Tensor(shape, A.dtype if A.dtype is B.dtype else None)


@op("torch.linalg.multi_dot", autocast=VAGUE, integers_on_cuda=False)
def multi_dot(tensors: Tensors) -> Tensor:
    if len(tensors) < 2:
        raise NotKnown
    result = tensors[0]
    for tensor in tensors[1:]:
        result = matmul(result, tensor)
    return Tensor(result.shape, result.dtype)


@op("torch.linalg.vecdot", autocast=VAGUE)
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    both = broadcast(require_floating(x), x, y)
    axis = axis_of(both, dim)
    return Tensor((*both.dims[:axis], *both.dims[axis + 1 :]), both.dtype)


@op("cross torch.linalg.cross", autocast=VAGUE)
def cross(input: Tensor, other: Tensor, dim: Value = None) -> Tensor:
    return Tensor(broadcast(None, input, other).shape, input.dtype)
