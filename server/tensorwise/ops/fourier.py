"""`torch.fft`, and the short-time transform."""

from __future__ import annotations

from enum import Enum, auto

from tensorwise.model.facts.dtypes import UnsupportedDType
from tensorwise.model.facts.shapes import AxisTooShort
from tensorwise.model.values.dims import Dim
from tensorwise.model.values.dtypes import COMPLEX_OF, FLOAT32, DType, Kind, floating
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor
from tensorwise.model.values.unknown import NotKnown, Value
from tensorwise.ops.axes import distinct_axes
from tensorwise.ops.common import need_rank
from tensorwise.ops.creation import factory
from tensorwise.ops.kinds import real_of
from tensorwise.ops.ordering import check_axes
from tensorwise.ops.registry import Autocast, op
from tensorwise.ops.signature import Dims, Ints, Number


class Spectrum(Enum):
    """A real signal's spectrum is symmetric, so only a half of its last axis is kept."""

    WHOLE = auto()
    GIVES_HALF = auto()
    TAKES_HALF = auto()


def _complex_of(dtype: DType | None) -> DType | None:
    dtype = floating(dtype)
    return None if dtype is None else COMPLEX_OF.get(dtype, dtype)


def _transform(input: Tensor, sizes: Dims | None, dims: Ints | None, spectrum: Spectrum) -> Tensor:
    if spectrum is Spectrum.GIVES_HALF and input.dtype and input.dtype.kind is Kind.COMPLEX:
        raise UnsupportedDType(input, "floating")
    dtype = _complex_of(input.dtype)
    dtype = real_of(dtype) if spectrum is Spectrum.TAKES_HALF else dtype
    if not input.shape:
        return Tensor(None, dtype)
    if dims is None:
        dims = tuple(range(-(input.rank if sizes is None else len(sizes)), 0))
    axes, shape = distinct_axes(input, dims), list(input.shape)
    if not axes or (sizes is not None and len(sizes) != len(axes)):
        raise NotKnown
    if spectrum is Spectrum.TAKES_HALF:
        shape[axes[-1]] = 2 * (shape[axes[-1]] - 1)
    for axis, size in zip(axes, sizes or (), strict=False):
        shape[axis] = shape[axis] if size == -1 else size
    if spectrum is Spectrum.GIVES_HALF:
        shape[axes[-1]] = shape[axes[-1]] // 2 + 1
    return Tensor(shape, dtype)


def _declare(names: str, spectrum: Spectrum) -> None:
    def spelled(suffix: str) -> str:
        return " ".join(f"torch.fft.{name}{suffix}" for name in names.split())

    @op(spelled(""), autocast=Autocast.FLOAT32_ON_CPU)
    def along_one(input: Tensor, n: Dim | None = None, dim: int = -1, norm: Value = None) -> Tensor:
        return _transform(input, None if n is None else (n,), (dim,), spectrum)

    @op(spelled("2"), autocast=Autocast.FLOAT32_ON_CPU)
    def along_two(
        input: Tensor, s: Dims | None = None, dim: Ints = (-2, -1), norm: Value = None
    ) -> Tensor:
        return _transform(input, s, dim, spectrum)

    @op(spelled("n"), autocast=Autocast.FLOAT32_ON_CPU)
    def along_many(
        input: Tensor, s: Dims | None = None, dim: Ints | None = None, norm: Value = None
    ) -> Tensor:
        return _transform(input, s, dim, spectrum)


_declare("fft ifft", Spectrum.WHOLE)
_declare("rfft ihfft", Spectrum.GIVES_HALF)
_declare("irfft hfft", Spectrum.TAKES_HALF)


@op("torch.fft.fftshift torch.fft.ifftshift")
def fftshift(input: Tensor, dim: Value = None) -> Tensor:
    check_axes(input, dim)
    return input.like(input.dtype)


@factory("torch.fft.fftfreq")
def fftfreq(n: Dim, d: Number = 1.0) -> Tensor:
    return Tensor((n,), FLOAT32, CONTIGUOUS)


@factory("torch.fft.rfftfreq")
def rfftfreq(n: Dim, d: Number = 1.0) -> Tensor:
    return fftfreq(n // 2 + 1)


@op("stft", autocast=Autocast.FLOAT32_ON_CPU)
def stft(
    input: Tensor,
    n_fft: Dim,
    hop_length: Dim | None = None,
    win_length: Number = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: Value = "reflect",
    normalized: Number = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """(*batch, time) gives (*batch, frequencies, frames)."""
    need_rank(input, 1, 2)
    samples = input.dims[-1]
    must_fit = pad_mode == "reflect" or not center
    if must_fit and isinstance(samples, int) and isinstance(n_fft, int):
        if 0 < samples < (wanted := n_fft // 2 + 1 if center else n_fft):
            raise AxisTooShort(input, input.rank - 1, wanted)
    dtypes = [input.dtype] if window is None else [input.dtype, window.dtype]
    hop = n_fft // 4 if hop_length is None else hop_length
    if hop == 0 or len(set(dtypes)) > 1 or input.dtype is None:
        raise NotKnown
    is_complex = input.dtype.kind is Kind.COMPLEX
    halved = not is_complex if onesided is None else onesided
    *batch, length = input.dims
    frames = (length + (n_fft // 2 * 2 if center else 0) - n_fft) // hop + 1
    shape = (*batch, n_fft // 2 + 1 if halved else n_fft, frames)
    if is_complex if return_complex is None else return_complex:
        return Tensor(shape, _complex_of(input.dtype))
    return Tensor((*shape, 2), real_of(input.dtype))
