"""scikit-learn's scalers, encoders and splitters."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from tensorwise.engine.detectors import cells
from tensorwise.engine.detectors.readers import check_stored
from tensorwise.engine.language.sequences import Cursor
from tensorwise.engine.registry import function, getter, method
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.libraries.numpy.reductions import count_distinct
from tensorwise.libraries.python.iteration import Range
from tensorwise.libraries.tables.encoding import coded, sorted_categories
from tensorwise.libraries.tables.frames import Table
from tensorwise.libraries.tables.known import KnownTable
from tensorwise.model.machine import Machine
from tensorwise.model.values.cells import contents_of
from tensorwise.model.values.columns import Column
from tensorwise.model.values.containers import List, Many, items_of
from tensorwise.model.values.contents import Contents
from tensorwise.model.values.dims import Dim, assumed, assumptions_of
from tensorwise.model.values.dtypes import FLOAT16, FLOAT64, INT64, DType
from tensorwise.model.values.joins import element_of
from tensorwise.model.values.objects import Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.unknown import FAILED, UNKNOWN, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size

SCALERS = "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler QuantileTransformer"
SPLITTERS = """KFold StratifiedKFold GroupKFold StratifiedGroupKFold ShuffleSplit
    StratifiedShuffleSplit GroupShuffleSplit TimeSeriesSplit RepeatedKFold"""


class Transformer(Modelled):
    def __init__(self, output: Callable[[Array], Value], widens_tensors: bool = True) -> None:
        self.output = output
        self.widens_tensors = widens_tensors

    def read(self, data: Value) -> Array:
        """scikit-learn does not recognise torch's dtypes, and mostly takes float64 for them."""
        array = as_array(data)
        if isinstance(data, Tensor):
            return Array(array.shape, FLOAT64 if self.widens_tensors else None)
        return array


class Scaler(Transformer):
    """Its inverse has the same form."""


class Projection(Transformer):
    """It multiplies by what it has fitted, so the dtype of that data counts too."""

    fitted: DType | None = None


class Splitter(Modelled):
    pass


method(Transformer, "fit partial_fit")(lambda run, self, *args, **options: self)


@method(Transformer, "transform fit_transform")
@method(Scaler, "inverse_transform")
def _transform(run: Machine, self: Transformer, X: Value, y: Value = None) -> Value:
    check_stored(run, X)
    array = self.read(X)
    if not isinstance(self, Scaler) or array.contents is None:
        return self.output(array)
    if cells.rejects_cast(run, array.contents, FLOAT64, "scaler"):
        return FAILED
    result = self.output(array)
    if isinstance(result, Array) and result.shape == array.shape:  # a scaler lets NaN through
        result.contents = array.contents.cast(result.dtype or FLOAT64).each(Column.computed)
    return result


class LabelEncoder(Modelled):
    fitted: Value = None  # the contents of its labels

    def encode(self, labels: Value) -> Array:
        array, fitted, given = as_array(labels), self.fitted, contents_of(labels)
        result = Array((array.shape[0] if array.shape else some_size(),), INT64)
        if isinstance(fitted, Contents) and fitted.distinct and given and given.column:
            (column,) = fitted.columns
            if not column.blanks and (given.column.distinct or {None}) <= fitted.distinct:
                if not given.column.blanks:
                    codes = coded(given.column, sorted_categories(column), INT64)
                    result.contents = replace(given.with_columns([codes]), objects=())
        return result


@method(LabelEncoder, "fit")
def _fit_labels(run: Machine, self: LabelEncoder, y: Value) -> Value:
    check_stored(run, y)
    run.heap.set(self, "fitted", contents_of(y))
    return self


@method(LabelEncoder, "fit_transform")
def _fit_and_encode(run: Machine, self: LabelEncoder, y: Value) -> Value:
    _fit_labels(run, self, y)
    return self.encode(y)


@method(LabelEncoder, "transform")
def _encode(run: Machine, self: LabelEncoder, y: Value) -> Value:
    check_stored(run, y)
    return self.encode(y)


@getter(LabelEncoder, "classes_")
def _classes(run: Machine, self: LabelEncoder) -> Value:
    fitted = self.fitted if isinstance(self.fitted, Contents) else None
    return Array((count_distinct(run, fitted),), None)


@method(Projection, "fit")
def _fit(run: Machine, self: Projection, X: Value, y: Value = None) -> Value:
    run.heap.set(self, "fitted", _floating(self.read(X)))
    return self


@method(Projection, "fit_transform")
def _fit_and_project(run: Machine, self: Projection, X: Value, y: Value = None) -> Value:
    _fit(run, self, X)
    return _transform(run, self, X)


@method(Projection, "transform")
def _project(run: Machine, self: Projection, X: Value) -> Value:
    result = _transform(run, self, X)
    if isinstance(result, Array) and result.dtype not in (FLOAT64, self.fitted):
        return Array(result.shape, FLOAT64 if self.fitted is FLOAT64 else None)
    return result


@method(Transformer, "set_output set_params")
def _reconfigure(run: Machine, self: Transformer, /, **options: Value) -> Value:
    self.output = lambda array: UNKNOWN
    return self


def _floating(array: Array) -> DType | None:
    if array.dtype is None or array.dtype is FLOAT16:
        return FLOAT64 if array.parsed else None
    return array.dtype if array.dtype.is_float else FLOAT64


def _scaled(array: Array, columns: Dim | None = None) -> Value:
    rows, given = array.dims if len(array.shape or ()) == 2 else (some_size(), some_size())
    return Array((rows, given if columns is None else columns), _floating(array))


def _imputed(array: Array) -> Value:
    """A column with nothing but blanks is dropped."""
    contents = array.contents
    is_full = contents and all(column.distinct for column in contents.columns)
    return _scaled(array, None if is_full else some_size())


def _one_hot_of(array: Array) -> Value:
    return Array((array.shape[0] if array.shape else some_size(), some_size()), FLOAT64)


function(SCALERS, "sklearn.preprocessing.")(lambda run, /, *args, **options: Scaler(_scaled))
function("sklearn.preprocessing.Normalizer")(
    lambda run, /, *args, **options: Transformer(_scaled, widens_tensors=False)
)
function("sklearn.preprocessing.LabelEncoder")(lambda run: LabelEncoder())


@function("sklearn.impute.SimpleImputer")
def _imputer(run: Machine, /, *, strategy: Value = "mean", **options: Value) -> Value:
    if strategy not in ("mean", "median"):
        return UNKNOWN  # the others take text too
    if options.get("add_indicator", False) is not False:
        return UNKNOWN  # it adds columns
    return Transformer(_imputed)


@function("sklearn.preprocessing.OneHotEncoder")
def _one_hot(run: Machine, /, **options: Value) -> Value:
    if options.get("sparse_output", options.get("sparse")) is not False or "dtype" in options:
        return UNKNOWN
    return Transformer(_one_hot_of)


class Sparse(Modelled):
    """What a vectorizer makes of texts."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype


method(Sparse, "toarray")(lambda run, self: Array((some_size(), some_size()), self.dtype))


@function("TfidfVectorizer CountVectorizer", "sklearn.feature_extraction.text.")
def _vectorizer(called: str, run: Machine, /, **options: Value) -> Value:
    if not options.keys().isdisjoint(("dtype", UNKNOWN_KEYWORDS)):
        return UNKNOWN
    return Transformer(lambda texts: Sparse(INT64 if called == "CountVectorizer" else FLOAT64))


@function("sklearn.decomposition.PCA")
def _pca(run: Machine, /, n_components: Value = None, **options: Value) -> Value:
    columns = n_components if isinstance(n_components, int) else some_size()
    return Projection(lambda array: _scaled(array, columns))


@function("sklearn.utils.compute_class_weight sklearn.utils.class_weight.compute_class_weight")
def _class_weights(
    run: Machine, /, *args: Value, classes: Value = UNKNOWN, **options: Value
) -> Value:
    return Array((run.length(classes),), FLOAT64)


function(SPLITTERS, "sklearn.model_selection.")(lambda run, /, *args, **options: Splitter())


@method(Splitter, "split")
def _folds(run: Machine, self: Value, /, *args: Value, **options: Value) -> Value:
    return Cursor(Many(tuple(Array((some_size(),), INT64).as_draw() for _ in range(2))))


def _rows(run: Machine, data: Value, count: Dim, is_shuffled: bool = True) -> Value:
    """`count` rows of `data`, in an object of its kind."""
    if contents := contents_of(data):
        contents = contents.drawn(count).cut_to(count) if is_shuffled else contents.emptied(count)
    if isinstance(data, Array):
        return data.sampled((count, *data.shape[1:]) if data.shape else None).holding(contents)
    if isinstance(data, KnownTable) and contents:
        total = run.length(data)
        is_small = isinstance(count, int) and isinstance(total, int) and 2 * count <= total
        is_part = is_shuffled and count != total
        return data.like(contents.thinned_from(data.known, is_small) if is_part else contents)
    if isinstance(data, Table):
        return data.part(data.rank, data.columns)
    if isinstance(data, Tensor):
        return run.item(data, Array((count,), INT64))
    if items_of(data) is not None or isinstance(data, Range):
        return List(Many(element_of(run.iterate(data)), count))
    return UNKNOWN


def _split_sizes(total: Dim, train: Value, test: Value) -> tuple[Dim, Dim]:
    def share(size: Value, rounded: Callable[[float], int]) -> Dim:
        if isinstance(size, float) and 0 < size < 1 and isinstance(total, int):
            count, relied = rounded(size * total), assumptions_of(total)
            return assumed(count, relied) if relied else count
        return size if isinstance(size, int) else some_size()

    if train is None:
        held_out = share(0.25 if test is None else test, math.ceil)
        return total - held_out, held_out
    kept = share(train, math.floor)
    return kept, total - kept if test is None else share(test, math.ceil)


@function("sklearn.model_selection.train_test_split")
def _train_test_split(run: Machine, /, *arrays: Value, **options: Value) -> Value:
    default = UNKNOWN if UNKNOWN_KEYWORDS in options else None
    total = run.length(arrays[0]) if arrays else some_size()
    counts = _split_sizes(
        total, options.get("train_size", default), options.get("test_size", default)
    )
    is_shuffled = options.get("shuffle", default or True) is True
    return List([_rows(run, data, count, is_shuffled) for data in arrays for count in counts])


@function("sklearn.utils.shuffle")
def _shuffle(run: Machine, /, *arrays: Value, random_state: Value = None) -> Value:
    shuffled = [_rows(run, data, run.length(data)) for data in arrays]
    return shuffled[0] if len(shuffled) == 1 else List(shuffled)
