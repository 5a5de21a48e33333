"""scikit-learn's generated and bundled datasets."""

from __future__ import annotations

from tensorwise.engine.registry import function
from tensorwise.libraries.numpy.array import Array, as_array
from tensorwise.model.machine import Machine
from tensorwise.model.values.dims import as_dim
from tensorwise.model.values.dtypes import FLOAT64, INT64, DType
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Kwargs, Modelled
from tensorwise.model.values.unknown import UNKNOWN, NotKnown, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size

BUNDLED = {
    "load_iris": (150, 4, INT64),
    "load_wine": (178, 13, INT64),
    "load_breast_cancer": (569, 30, INT64),
    "load_digits": (1797, 64, INT64),
    "load_diabetes": (442, 10, FLOAT64),
    "fetch_california_housing": (20640, 8, FLOAT64),
}
# These add to what is returned.
EXTRAS = ("coef", "return_centers", "return_X_y", UNKNOWN_KEYWORDS)


class Bunch(Modelled):
    def __init__(self, members: Kwargs) -> None:
        self.members = members

    def item(self, run: Machine, index: Value) -> Value:
        return self.members.get(index, UNKNOWN) if isinstance(index, str) else UNKNOWN

    def attribute(self, run: Machine, name: str) -> Value:
        return self.item(run, name)

    def set_item(self, run: Machine, index: Value, value: Value) -> None:
        self.members = {}

    def set_attribute(self, run: Machine, name: str, value: Value) -> None:
        self.set_item(run, name, value)


def _samples(rows: Value, columns: Value, target: DType, options: Kwargs) -> tuple[Array, Array]:
    if not options.keys().isdisjoint(EXTRAS):
        raise NotKnown
    count = as_dim(rows) if kind_of(rows) is int else some_size()
    return Array((count, as_dim(columns)), FLOAT64), Array((count,), target)


@function("sklearn.datasets.make_classification")
def _classification(
    run: Machine, n_samples: Value = 100, n_features: Value = 20, **kw: Value
) -> Value:
    return _samples(n_samples, n_features, INT64, kw)


@function("sklearn.datasets.make_moons sklearn.datasets.make_circles")
def _plane(run: Machine, n_samples: Value = 100, **kw: Value) -> Value:
    return _samples(n_samples, 2, INT64, kw)


@function("sklearn.datasets.make_blobs")
def _blobs(
    run: Machine, n_samples: Value = 100, n_features: Value = 2, centers: Value = None, **kw: Value
) -> Value:
    if centers is not None and kind_of(centers) is not int:
        n_features = (as_array(centers).shape or (UNKNOWN,))[-1]
    return _samples(n_samples, n_features, INT64, kw)


@function("sklearn.datasets.make_regression")
def _regression(
    run: Machine, n_samples: Value = 100, n_features: Value = 100, n_targets: Value = 1, **kw: Value
) -> Value:
    data, target = _samples(n_samples, n_features, FLOAT64, kw)
    if n_samples == 1:
        target = target.with_shape(None)  # it is squeezed
    elif n_targets != 1:
        target = target.with_shape(
            (*target.dims, n_targets) if isinstance(n_targets, int) else None
        )
    return data, target


@function(" ".join(BUNDLED), "sklearn.datasets.")
def _load(called: str, run: Machine, *, return_X_y: Value = False) -> Value:
    data, target = _samples(*BUNDLED[called], {})
    if return_X_y is not False:
        return (data, target) if return_X_y is True else UNKNOWN
    images = {"images": data.with_shape((data.dims[0], 8, 8))} if called == "load_digits" else {}
    return Bunch({"data": data, "target": target, **images})
