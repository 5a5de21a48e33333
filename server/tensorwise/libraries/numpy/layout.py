"""Reshaping, transposing, joining and splitting."""

from __future__ import annotations

from tensorwise.engine.registry import getter, method
from tensorwise.libraries.numpy.array import (
    Array,
    as_array,
    by_op,
    flat,
    own_array,
    routine,
    shape_by,
    shape_from,
)
from tensorwise.libraries.numpy.dtypes import promote
from tensorwise.libraries.numpy.reductions import reduced
from tensorwise.libraries.numpy.scalar_types import dtype_named
from tensorwise.model.facts.shapes import AxisCount
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.containers import List, Many, items_of, members_of
from tensorwise.model.values.contents import side_by_side
from tensorwise.model.values.dims import as_dim, assumptions_of
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import FAILED, NotKnown, Value
from tensorwise.ops.common import with_size
from tensorwise.ops.sizes import some_size


def _shaped(op_name: str, array: Array, *args: Value) -> Array:
    return Array(shape_by(op_name, array, *args), array.dtype)


def _ranked(array: Array, axis: Value) -> Array:
    """With no axis it is flattened. Else, what has no known rank may be no array at all."""
    return flat(array) if axis is None else Array(array.dims, array.dtype)


def _as_in_torch(op_name: str, a: Value, *args: Value) -> Array:
    array = own_array(a)
    shape = shape_by(op_name, array, *args)
    if array.contents is None or shape is None or op_name in ("reshape", "unsqueeze"):
        return array.viewed(shape)
    # Axes whose sizes are their places show where each goes.
    order = shape_by(op_name, Array(range(len(shape)), None), *args) or ()
    return array.viewed(shape, [axis for axis in order if isinstance(axis, int)])


@method(Array, "reshape")
def _reshape(run: Machine, self: Value, *shape: Value, order: Value = None) -> Value:
    return _as_in_torch("reshape", self, *shape)


@routine("reshape")
def _reshape_function(run: Machine, a: Value, shape: Value = None, newshape: Value = None) -> Value:
    return _reshape(run, a, newshape if shape is None else shape)


@routine("ravel")
@method(Array, "ravel flatten")
def _ravel(run: Machine, a: Value, order: Value = None) -> Array:
    return flat(as_array(a))


@getter(Array, "T")
@method(Array, "transpose")
def _transpose(run: Machine, self: Value, *axes: Value) -> Value:
    array = own_array(self)
    if axes in ((), (None,)):
        order = range(len(array.shape or ()))[::-1]
        return array.viewed(None if array.shape is None else array.shape[::-1], order)
    listed = items_of(axes[0]) if len(axes) == 1 else axes
    if array.shape is None and isinstance(listed, tuple):
        return Array([some_size() for _ in listed], array.dtype)
    if array.shape and isinstance(listed, tuple) and len(listed) != len(array.shape):
        fault = AxisCount(array.as_tensor(), len(listed))
        if not run.undecided and run.blame(fault, "transpose", {}, assumptions_of(array.shape)):
            return FAILED
    result = _as_in_torch("permute", array, *axes)
    result.reversal = array.reversal
    return result


routine("transpose")(lambda run, a, axes=None: _transpose(run, a, axes))
routine("moveaxis")(
    lambda run, a, source, destination: _as_in_torch("movedim", a, source, destination)
)


@routine("swapaxes")
@method(Array, "swapaxes")
def _swapaxes(run: Machine, a: Value, axis1: Value, axis2: Value) -> Value:
    return _as_in_torch("transpose", a, axis1, axis2)


routine("expand_dims")(lambda run, a, axis: _as_in_torch("unsqueeze", as_array(a), axis))
routine("tile")(lambda run, A, reps: _shaped("tile", as_array(A), reps))
routine("broadcast_to")(lambda run, array, shape: Array(shape_from(shape), as_array(array).dtype))


@routine("squeeze")
@method(Array, "squeeze")
def _squeeze(run: Machine, a: Value, axis: Value = None) -> Value:
    array = own_array(a)
    if axis is None:
        return array.viewed(shape_by("squeeze", array))
    return array.viewed(reduced(array, axis, False))  # unlike torch, it goes or raises


@routine("flip fliplr flipud")
def _flipped(run: Machine, m: Value, axis: Value = None) -> Value:
    array = as_array(m)
    result = Array(array.shape, array.dtype)
    result.reversal = run.site if array.shape and array.reversal is None else None
    return result


@routine("roll")
def _rearranged(run: Machine, m: Value, *args: Value, **kwargs: Value) -> Value:
    array = as_array(m)
    return Array(array.shape, array.dtype)


@routine("triu tril")
def _triangle(run: Machine, m: Value, k: Value = 0) -> Value:
    array = as_array(m)
    return Array(array.shape if len(array.shape or ()) > 1 else None, array.dtype)


@routine("repeat")
@method(Array, "repeat")
def _repeat(run: Machine, a: Value, repeats: Value, axis: Value = None) -> Value:
    counts = repeats if kind_of(repeats) is int else as_array(repeats)
    return _shaped("repeat_interleave", _ranked(own_array(a), axis), counts, axis)


@routine("pad")
def _pad(
    run: Machine, array: Value, pad_width: Value, mode: Value = None, **options: Value
) -> Value:
    source = as_array(array)
    if source.shape is None:
        return Array(None, source.dtype)
    rows = items_of(pad_width)
    nested = isinstance(rows, tuple) and any(items_of(row) is not None for row in rows)
    widths = [
        shape_from(row) for row in (rows if nested and isinstance(rows, tuple) else [pad_width])
    ]
    if len(widths) not in (1, len(source.shape)):
        raise NotKnown
    sizes = (
        size + width[0] + width[-1] if width else some_size()
        for size, width in zip(source.shape, widths * len(source.shape), strict=False)
    )
    return Array(sizes, source.dtype)


def _joined(run: Machine, op_name: str, arrays: Value, dtype: Value, *args: Value) -> Array:
    items = run.iterate(arrays)
    parts = [as_array(item) for item in members_of(items)]
    given = tuple(parts) if isinstance(items, tuple) else Many(parts[0], items.length)
    natural = promote(part.dtype for part in parts)
    result = Array(shape_by(op_name, given, *args), dtype_named(dtype, natural))
    if dtype is not None or result.shape is None:
        return result
    if (op_name, args) == ("stack", (0,)):
        return result.holding(contents_of(arrays) if isinstance(items, Many) else None)
    is_wider = op_name in ("hstack", "column_stack") or (op_name == "cat" and args[0] in (1, -1))
    contents = side_by_side([part.contents for part in parts]) if is_wider else None
    fits = contents and len(result.shape) == 2 and len(contents.columns) == result.shape[1]
    return result.holding(contents if fits and parts[0].dims[0] == result.shape[0] else None)


@routine("concatenate concat stack")
def _join(
    called: str, run: Machine, arrays: Value, axis: Value = 0, *, dtype: Value = None
) -> Value:
    return _joined(run, "stack" if called == "stack" else "cat", arrays, dtype, axis)


@routine("vstack hstack dstack column_stack")
def _stack(called: str, run: Machine, tup: Value, *, dtype: Value = None) -> Value:
    return _joined(run, called, tup, dtype)


@routine("append")
def _append(run: Machine, arr: Value, values: Value, axis: Value = None) -> Value:
    if axis is None:
        return _joined(run, "cat", (_ravel(run, arr), _ravel(run, values)), None, 0)
    return _joined(run, "cat", (arr, values), None, axis)


@routine("delete")
def _delete(run: Machine, arr: Value, obj: Value, axis: Value = None) -> Value:
    array, axis = _ranked(as_array(arr), axis), 0 if axis is None else axis
    if not isinstance(axis, int) or not -len(array.dims) <= axis < len(array.dims):
        raise NotKnown
    size = array.dims[axis] - 1 if kind_of(obj) is int else some_size()
    return Array(with_size(array.dims, axis, size), array.dtype)


@routine("split array_split")
def _split(run: Machine, ary: Value, indices_or_sections: Value, axis: Value = 0) -> Value:
    array = _ranked(own_array(ary), axis)
    as_array(ary).surrender(run)  # the parts are views, which we do not follow
    parts = by_op("tensor_split", array, indices_or_sections, axis)
    if isinstance(parts, Many) and isinstance(parts.element, Tensor):
        count = as_dim(indices_or_sections) if kind_of(indices_or_sections) is int else None
        return List(Many(Array(parts.element.shape, array.dtype), count))
    if not isinstance(parts, tuple):
        raise NotKnown
    return List([Array(part.shape, array.dtype) for part in parts])
