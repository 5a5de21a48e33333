"""The affine map of a fully connected layer."""

from __future__ import annotations

from math import isqrt

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.model.facts.shapes import LayerInput, WrongRank
from tensorwise.model.provenance import origin
from tensorwise.model.values.dims import Dim, Poly, constant, equal
from tensorwise.model.values.tensor import CONTIGUOUS, Tensor, unranked
from tensorwise.model.values.unknown import NotKnown
from tensorwise.ops.common import common_dtype, need_input_size, need_least_rank, need_same_sizes
from tensorwise.ops.registry import Autocast, op

MIN_CHANNELS = 16  # with fewer, a plausible width may be such a product by chance
MIN_POOLED_CHANNELS = 256  # with fewer, a spectrogram may be as wide by chance


@op("F.linear", saves="input:weight weight:input", autocast=Autocast.LOWER, integers_on_cuda=False)
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """(*batch, in) with (out, in) gives (*batch, out); a 1-D weight adds no `out`."""
    if weight.rank not in (1, 2):
        raise WrongRank(weight, (1, 2))
    need_least_rank(input, 1)
    *out, expected = weight.dims
    need_input_size(input, -1, expected, "features", "in_features")
    given = input.last_dim
    if isinstance(given, Poly) and constant(given) is None and _wants_whole_maps(input, expected):
        fault = LayerInput(input, -1, given, expected, "features", "in_features")
        raise fault.rest_on(assuming(Basis.COINCIDENCE, f"the maps are {expected} wide"))
    dtype = common_dtype(input, weight)
    if input.shape is not None:
        result = Tensor((*input.shape[:-1], *out), dtype, CONTIGUOUS)
    else:
        result = unranked(out[0] if out else None, dtype, CONTIGUOUS)
        if out:
            input.adopt(result)
    if input.strides not in (None, CONTIGUOUS) and input.rank > 2:
        result.copied = ("input",)  # its batch axes are folded into one
    return result


def _wants_whole_maps(maps: Tensor, expected: Dim) -> bool:
    """A convolution's maps, of unknown size, meet a layer with one input for each value of them."""
    if len(maps.shape or ()) != 4 or equal(maps.dims[-1], expected):
        return False
    channels, made_by = maps.dims[1], origin(maps, "shape").op
    if equal(channels, expected):  # a head for maps that are pooled to one pixel
        return "pool" in made_by and isinstance(channels, int) and channels >= MIN_POOLED_CHANNELS
    if not isinstance(expected, int):
        return False
    if not isinstance(channels, int) or channels < MIN_CHANNELS or expected % channels:
        return False
    area = expected // channels
    return area > 1 and isqrt(area) ** 2 == area and ("conv" in made_by or "pool" in made_by)


@op("F.bilinear torch.bilinear", autocast=Autocast.UNKNOWN, integers_on_cuda=False)
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.rank != 3:
        raise NotKnown
    out, *widths = weight.dims
    for number, (input, expected) in enumerate(zip((input1, input2), widths, strict=True), 1):
        need_input_size(input, -1, expected, "features", f"in{number}_features")
    if input1.rank != input2.rank:
        raise WrongRank(input2, (input1.rank,))
    need_same_sizes(input1, input2, *range(input1.rank - 1))
    common_dtype(input2, weight)
    return Tensor((*input1.dims[:-1], out), common_dtype(input1, weight))
