"""Fully connected layers, and the similarities between their outputs."""

from __future__ import annotations

from tensorwise.engine.registry import ALIASES
from tensorwise.libraries.torch.layers.declare import (
    Members,
    functional_layer,
    layer,
    optional,
    parameter,
)
from tensorwise.model.values.dims import Dim
from tensorwise.model.values.unknown import Value


def _weights(bias: Value, made: Dim, *taken: Dim) -> Members:
    return {"weight": parameter(made, *taken), "bias": optional(bias, parameter(made))}


@layer("Linear", "F.linear")
def linear_layer(in_features: Dim, out_features: Dim, bias: Value = True) -> Members:
    return _weights(bias, out_features, in_features)


@layer("Bilinear", "F.bilinear")
def bilinear(
    in1_features: Dim, in2_features: Dim, out_features: Dim, bias: Value = True
) -> Members:
    return _weights(bias, out_features, in1_features, in2_features)


functional_layer("CosineSimilarity", "cosine_similarity")
functional_layer("PairwiseDistance", "pairwise_distance")


# The class of an attention's `out_proj`.
ALIASES["torch.nn.modules.linear.NonDynamicallyQuantizableLinear"] = "torch.nn.Linear"
