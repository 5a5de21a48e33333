"""The batches that `Trainer` makes: it drops unused columns, collates, and moves."""

from __future__ import annotations

from tensorwise.libraries.huggingface.collators import DEFAULT
from tensorwise.libraries.huggingface.datasets.dataset import Dataset, Splits, names_in
from tensorwise.libraries.huggingface.encodings import Encoding
from tensorwise.libraries.huggingface.training.arguments import device_of, setting
from tensorwise.libraries.torch.data.datasets import sample_of
from tensorwise.libraries.torch.data.loader import is_loader
from tensorwise.libraries.torch.data.samplers import batch_axis
from tensorwise.libraries.torch.data.usage import compare_samples
from tensorwise.libraries.trainers.placement import moved
from tensorwise.model.facts.text_data import DROPPED, BadSetup, UnevenTokens
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List, Many
from tensorwise.model.values.dims import ANONYMOUS, offset, on_full_batch
from tensorwise.model.values.forms import Form, form_of
from tensorwise.model.values.objects import Function, Instance
from tensorwise.model.values.tokens import Lineage, TokenCount, keyed, lineage_of
from tensorwise.model.values.unknown import FAILED, MISSING, UNKNOWN, Value
from tensorwise.ops.sizes import some_size
from tensorwise.syntax.parsed import Site

ALWAYS_KEPT = ("label", "label_ids")
USUAL_INPUTS = ("input_ids", "attention_mask", "labels", "pixel_values", "input_features")


def parameters_of(run: Machine, model: Value) -> list[str] | None:
    """Those of `forward`; under an adapter, of the model that it wraps."""
    if isinstance(model, Instance) and model.cls.find("get_base_model") is not MISSING:
        model = run.call_method(model, "get_base_model")
    if not isinstance(model, Instance) or "forward" in model.vars:
        return None
    forward = model.cls.find("forward")
    forward = getattr(forward, "function", forward)
    return forward.parameters[1:] if isinstance(forward, Function) else None


def _kept(run: Machine, model: Value, args: Value) -> tuple[str, ...] | None:
    parameters, labels = parameters_of(run, model), setting(args, "label_names")
    named = () if labels is None else names_in(labels)
    if setting(args, "remove_unused_columns") is not True or parameters is None or named is None:
        return None
    return (*parameters, *ALWAYS_KEPT, *named)


def _thinned(
    run: Machine, dataset: Dataset, kept: tuple[str, ...] | None, site: Site | None
) -> Value:
    if kept is None:
        columns = {k: v for k, v in dataset.columns.items() if k in (*USUAL_INPUTS, *ALWAYS_KEPT)}
        return dataset.but(columns=columns, is_whole=False)
    result = dataset.without(site, dataset.columns.keys() - kept, DROPPED)
    if dataset.is_whole and not result.columns:
        listed = ", ".join(map(repr, dataset.columns))
        problem = f"none of the dataset's columns ({listed}) is a parameter of the model's"
        fault = BadSetup(f"{problem} `forward`, so `Trainer` drops them all")
        run.blame(fault, "Trainer", {}, dataset.lineage.assumptions)
        return FAILED
    return result


def _thinned_sample(sample: Dict, kept: tuple[str, ...] | None, site: Site | None) -> Dict:
    known, lineage = sample.entries.known, lineage_of(sample) or Lineage("a sample")
    if kept is None:
        return Dict({k: v for k, v in known.items() if k in (*USUAL_INPUTS, *ALWAYS_KEPT)}, UNKNOWN)
    for key in known.keys() - kept:
        lineage = lineage.without(key, DROPPED, site)
    return keyed({k: v for k, v in known.items() if k in kept}, sample.entries.others, lineage)


def _refusal(dataset: Value) -> str | None:
    if isinstance(dataset, Splits):
        return f"a dict of splits: pick one, as in `[{dataset.first!r}]`"
    if is_loader(dataset):
        return "a DataLoader: give it the loader's dataset"
    has_ids = isinstance(dataset, Dict) and "input_ids" in dataset.entries.known
    if has_ids or isinstance(dataset, Encoding):
        return "a dict of columns: make a `datasets.Dataset` of it"
    return "a DataFrame: use `Dataset.from_pandas`" if form_of(dataset) is Form.FRAME else None


def batch_of(run: Machine, trainer: Instance, dataset: Value, size_name: str) -> Value:
    """What describes every batch, on the device."""
    args, model, site = trainer.vars.get("args"), trainer.vars.get("model"), run.site
    collator = trainer.vars.get("data_collator", UNKNOWN)
    is_stock = isinstance(collator, Instance) and collator.cls.site is None
    if (what := _refusal(dataset)) and (is_stock or not isinstance(dataset, Encoding)):
        run.blame(BadSetup(f"`Trainer` needs a dataset of samples, but is given {what}"), "Trainer")
        return FAILED
    thins = setting(args, "remove_unused_columns") is not False
    kept, chosen = _kept(run, model, args), getattr(args, "site", None)
    if thins and isinstance(dataset, Dataset):
        dataset, thins = _thinned(run, dataset, kept, chosen), False
    sample = sample_of(run, dataset, offset())
    are_uneven = compare_samples(run, dataset, sample)
    # The columns that are dropped may be of any size.
    are_uneven &= isinstance(sample, Dict) and sample.entries.known.keys() <= set(kept or ())
    run.site = site
    if thins and isinstance(sample, Dict):
        sample = _thinned_sample(sample, kept, chosen)
    elif type(sample) is Dict and lineage_of(sample) is None:
        sample = keyed(sample.entries.known, sample.entries.others, Lineage("a sample"))
    with run.muting():
        total = run.length(dataset) or some_size()
    drop_last = run.truth(setting(args, "dataloader_drop_last"))
    axis = batch_axis(total, setting(args, size_name), drop_last, chosen)
    if are_uneven and getattr(collator, "cls", None) is DEFAULT and (on_full_batch(axis) or 0) > 1:
        run.blame(UnevenTokens(TokenCount(None, None, True, ANONYMOUS), "stacking"), "collate")
        return FAILED
    batch = run.call(collator, List(Many(sample, axis)))
    run.site = site
    return moved(run, batch, device_of(run, args))
