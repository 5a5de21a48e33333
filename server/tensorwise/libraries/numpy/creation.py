"""New arrays: filled, counted or converted."""

from __future__ import annotations

from tensorwise.engine.registry import method
from tensorwise.libraries.numpy.array import Array, as_array, cast, routine, shape_by, shape_from
from tensorwise.libraries.numpy.dtypes import promote
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.libraries.python.iteration import Range
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.columns import Column, Holds
from tensorwise.model.values.containers import Many, count_of
from tensorwise.model.values.contents import Contents, Order, Rows
from tensorwise.model.values.dims import Dim, as_dim, symbol
from tensorwise.model.values.dtypes import FLOAT64, INT64
from tensorwise.model.values.forms import Form, form_of
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.unknown import FAILED, Failed, Value
from tensorwise.ops.sizes import some_size


@routine("array asarray asanyarray ascontiguousarray asfortranarray copy")
def array(
    run: Machine,
    object: Value,
    dtype: Value = None,
    *,
    ndmin: Value = 0,
    copy: Value = None,
    order: Value = None,
) -> Value:
    if isinstance(object, Failed):
        return FAILED
    source = as_array(Many(symbol(), object.length(run)) if isinstance(object, Range) else object)
    shape, result_dtype = source.shape, dtype_named(dtype, source.dtype)
    if shape is not None:
        shape = (1,) * (ndmin - len(shape)) + shape if isinstance(ndmin, int) else None
    contents = source.contents
    if contents is None and (listed := contents_of(object)):  # a slice may have cut off a header
        contents = listed.each(lambda c: c.emptied() if c.dtype is Holds.TEXT else c)
    if contents is None and dtype is None and form_of(object) is Form.TEXTS:
        contents = Contents((Column(0, Holds.TEXT),), Rows(some_size(), False, Order.OTHER))
    if dtype is None:
        return source.with_shape(shape).holding(contents if shape == source.shape else None)
    if contents is not None and result_dtype is not None and shape == source.shape:
        return cast(run, source.with_shape(shape).holding(contents), result_dtype, "array")
    # With `dtype=object`, ragged rows stay lists.
    ragged = result_dtype is None and not isinstance(object, Array)
    return Array(None if ragged else shape, result_dtype)


@routine("astype")
@method(Array, "astype")
def _astype(run: Machine, x: Value, dtype: Value, **options: Value) -> Value:
    return cast(run, as_array(x), dtype_named(dtype, FLOAT64), "astype")


method(Array, "copy")(
    lambda run, self, order=None: self.with_shape(self.shape).holding(self.contents)
)


@routine("zeros ones empty")
def _zeros(run: Machine, shape: Value, dtype: Value = None, order: Value = None) -> Value:
    return Array(shape_from(shape), dtype_named(dtype, FLOAT64))


@routine("full")
def _full(run: Machine, shape: Value, fill_value: Value, dtype: Value = None) -> Value:
    return Array(shape_from(shape), dtype_named(dtype, as_array(fill_value).dtype))


@routine("zeros_like ones_like empty_like")
def _zeros_like(run: Machine, a: Value, dtype: Value = None) -> Value:
    model = as_array(a)
    return Array(model.shape, dtype_named(dtype, model.dtype))


routine("full_like")(lambda run, a, fill_value, dtype=None: _zeros_like(run, a, dtype))


@routine("eye tri")
def _eye(run: Machine, N: Value, M: Value = None, k: Value = 0, dtype: Value = None) -> Value:
    rows = as_dim(N)
    return Array((rows, rows if M is None else as_dim(M)), dtype_named(dtype, FLOAT64))


routine("identity")(lambda run, n, dtype=None: _eye(run, n, dtype=dtype))


@routine("arange")
def _arange(
    run: Machine, start: Value = 0, stop: Value = None, step: Value = 1, dtype: Value = None
) -> Value:
    start, stop = (0, start) if stop is None else (start, stop)
    bounds = (start, stop, step)
    natural = promote([INT64, *(as_array(bound).dtype for bound in bounds)])
    return Array(shape_by("arange", *bounds), dtype_named(dtype, natural))


@routine("linspace logspace geomspace")
def _linspace(
    run: Machine,
    start: Value,
    stop: Value,
    num: Value = 50,
    endpoint: Value = True,
    *,
    dtype: Value = None,
    base: Value = None,
) -> Value:
    ends = as_array(start), as_array(stop)
    # Bounds that we lost track of are taken to be numbers.
    shape = None if any(end.shape for end in ends) else (as_dim(num),)
    plain = all(end.dtype in (INT64, FLOAT64) for end in ends)
    return Array(shape, dtype_named(dtype, FLOAT64 if plain else None))


@routine("meshgrid")
def _meshgrid(run: Machine, *xi: Value, indexing: Value = "xy") -> Value:
    axes = [as_array(x) for x in xi]
    sizes = [axis.dims[0] if len(axis.shape or ()) == 1 else some_size() for axis in axes]
    if indexing == "xy":
        sizes[:2] = sizes[1::-1]
    elif indexing != "ij":
        sizes = [some_size() for _ in sizes]
    return tuple(Array(sizes, axis.dtype) for axis in axes)


@routine("fromiter")
def _fromiter(run: Machine, iter: Value, dtype: Value, count: Value = -1) -> Value:
    size = count_of(run.iterate(iter)) if count == -1 else as_dim(count)
    return Array((size,), dtype_named(dtype))


class Buffer(Modelled):
    """Bytes, of which only the number is known."""

    def __init__(self, size: Dim) -> None:
        self.size = size

    def length(self, run: Machine) -> Dim:
        return self.size


@routine("frombuffer")
def _from_buffer(
    run: Machine, buffer: Value, dtype: Value = None, *args: Value, **kw: Value
) -> Value:
    wanted = dtype_named(dtype, FLOAT64)
    size = buffer.size if isinstance(buffer, Buffer) and not args and not kw else None
    count = size // wanted.itemsize if isinstance(size, int) and wanted else some_size()
    return Array((count,), wanted)
