"""A tokenizer is given something other than a string or a list of strings.

It takes no Series, no NumPy array and, since `datasets` 4, no column of a dataset. A blank cell of
a file is no string either.

Reported:

    import numpy as np
    from transformers import BertTokenizer

    texts = np.array(["one", "two"])
    batch = BertTokenizer()(texts)

Instead:

    import numpy as np
    from transformers import BertTokenizer

    texts = np.array(["one", "two"])
    batch = BertTokenizer()(list(texts))
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Fix, Severity
from tensorwise.model.facts.log import Facts
from tensorwise.model.facts.text_data import NotText
from tensorwise.model.values.forms import Form, form_of
from tensorwise.model.values.objects import Modelled
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules import edits
from tensorwise_rules.queries.operands import quoted, written_for


@rule("library/tokenizer-input", Severity.ERROR, needs=Facts.may_blame)
def check(fault: NotText) -> Iterator[Complaint]:
    site = fault.where.site
    if not Facts.is_unscreened(fault.where):
        return
    given = written_for(site, fault.value)
    name = quoted(given, "the input")
    if fault.what is None:
        yield Complaint(f"{name} comes from a column with blank cells, which are no strings")
        return
    is_listable = isinstance(fault.value, Modelled) and form_of(fault.value) is not Form.FRAME
    changes = edits.surround(given, "list(") if given and is_listable else ()
    message = f"{name} is {fault.what}, but a tokenizer takes a string or a list of strings"
    yield Complaint(message, fixes=[Fix("Make a list of it", changes)])
