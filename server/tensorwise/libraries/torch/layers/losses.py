"""Losses as modules. Their weights are buffers, so `.to()` moves them."""

from __future__ import annotations

from tensorwise.base.plugins import for_each
from tensorwise.engine.detectors.wrong_types import reject
from tensorwise.engine.registry import method
from tensorwise.libraries.torch.layers.declare import base_class, class_named, functional_layer
from tensorwise.model.facts.dtypes import WrongType
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import members_of
from tensorwise.model.values.forms import Form
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.unknown import Value

LOSS = base_class("_Loss _WeightedLoss")

functional_layer("CrossEntropyLoss", "cross_entropy", LOSS)
functional_layer("NLLLoss NLLLoss2d", "nll_loss", LOSS)
functional_layer("BCELoss", "binary_cross_entropy", LOSS)
functional_layer("BCEWithLogitsLoss", "binary_cross_entropy_with_logits", LOSS)
functional_layer("MSELoss", "mse_loss", LOSS, without="weight")
functional_layer("L1Loss", "l1_loss", LOSS, without="weight")
functional_layer("SmoothL1Loss", "smooth_l1_loss", LOSS)
functional_layer("HuberLoss", "huber_loss", LOSS, without="weight")
functional_layer("KLDivLoss", "kl_div", LOSS)
functional_layer("SoftMarginLoss", "soft_margin_loss", LOSS)
functional_layer("MultiMarginLoss", "multi_margin_loss", LOSS)
functional_layer("MultiLabelMarginLoss", "multilabel_margin_loss", LOSS)
functional_layer("MultiLabelSoftMarginLoss", "multilabel_soft_margin_loss", LOSS)
functional_layer("HingeEmbeddingLoss", "hinge_embedding_loss", LOSS)
functional_layer("MarginRankingLoss", "margin_ranking_loss", LOSS)
functional_layer("CosineEmbeddingLoss", "cosine_embedding_loss", LOSS)
functional_layer("TripletMarginLoss", "triplet_margin_loss", LOSS)
functional_layer("TripletMarginWithDistanceLoss", "triplet_margin_with_distance_loss", LOSS)
functional_layer("PoissonNLLLoss", "poisson_nll_loss", LOSS)
functional_layer("GaussianNLLLoss", "gaussian_nll_loss", LOSS, without="var")
functional_layer("CTCLoss", "ctc_loss", LOSS, without="input_lengths target_lengths")


def _check_buffer(run: Machine, value: Value, loss: str) -> None:
    if kind_of(value) in (int, float):
        run.blame(WrongType(value, Form.NUMBER, (Form.TENSOR,)), loss)
    elif any(kind_of(item) in (int, float) for item in members_of(value)):
        run.blame(WrongType(value, Form.NUMBERS, (Form.TENSOR,)), loss)
    else:
        reject(run, value, loss, (Form.TENSOR,))


@for_each("CrossEntropyLoss NLLLoss BCELoss BCEWithLogitsLoss MultiLabelSoftMarginLoss".split())
def _takes_weights(loss: str) -> None:
    declared = class_named(loss).find("__init__")

    @method(class_named(loss), "__init__")
    def construct(run: Machine, self: Value, /, *args: Value, **kwargs: Value) -> None:
        for value in (*args[:1], kwargs.get("weight"), kwargs.get("pos_weight")):
            _check_buffer(run, value, loss)
        run.invoke(declared, (self, *args), kwargs)
