"""What goes wrong between a text and the model: tokenizers, collators, `datasets` and `Trainer`."""

from __future__ import annotations

from tensorwise.model.facts.core import Fact, Fault
from tensorwise.model.values.objects import Function, Kwargs
from tensorwise.model.values.tokens import Lineage, TokenCount
from tensorwise.model.values.unknown import Value
from tensorwise.syntax.parsed import Site

DROPPED = "`Trainer` drops it, since the model's `forward` has no such parameter"


class UnevenTokens(Fault):
    """Lists of tokens that are not padded are made one tensor."""

    count: TokenCount
    by: str  # "tokenizer"; "stacking", which pads nothing; or "padding", which left `key` out
    key: Value = None
    collator: Site | None = None


class LengthMatched(Fact):
    """A number of tokens is a key, or meets a test that only one length may pass."""

    outlasts_muting = True


class MissingToken(Fault):
    role: str  # "pad_token", "mask_token" or "chat_template"
    loaded: Site  # the call that gave the tokenizer
    has_end: bool  # it has an end-of-text token to stand in


class NotText(Fault):
    """A tokenizer is given something else than a string, or a list of them."""

    value: Value
    what: str | None  # None for a column of a file in which some cells are blank


class AbsentKey(Fault):
    key: Value
    keys: tuple[Value, ...]
    lineage: Lineage


class TextInBatch(Fault):
    """A collator is to make a tensor of strings."""

    key: Value
    collator: Site | None


class NoLoss(Fault):
    """What the model gives `Trainer` has no loss."""

    output: Value
    inputs: tuple[Value, ...]  # the keys of the batch
    lineage: Lineage | None


class KeywordsRefused(Fact):
    """A call does not fit the parameters of the user's function."""

    function: Function
    positional: int
    given: Kwargs


class NotInRelease(Fault):
    """The installed transformers has no such keyword or method."""

    owner: str
    member: str
    is_keyword: bool
    successor: str | None
    override: Function | None = None  # the program's method, which lacks what this release passes


class TokensForText(Fact):
    """`encode_plus` takes a list as one text, which the tokenizer itself would take as a batch."""

    outlasts_muting = True


class BadSetup(Fault):
    """Settings that the library refuses, or data that it cannot read."""

    problem: str
    keyword: str | None = None  # of the call at `place`, which would do better with `cure`
    cure: str | None = None
    place: Site | None = None
