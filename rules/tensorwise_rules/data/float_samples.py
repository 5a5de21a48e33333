"""A WAV file stores floats, and soundfile is asked for integers.

It does not scale them: samples from -1 to 1 are rounded to -1, 0 or 1, which is silence once they
are divided by 32768. Nothing raises.

In the examples, `tone.wav` stores floats.

Reported:

    import soundfile

    samples, rate = soundfile.read("tone.wav", dtype="int16")
    sound = torch.from_numpy(samples) / 32768

Instead:

    import soundfile

    samples, rate = soundfile.read("tone.wav", dtype="float32")
    sound = torch.from_numpy(samples)
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.columns import FloatsAsIntegers
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule


@rule("data/float-samples", Severity.WARNING, needs=Facts.may_blame)
def check(fact: FloatsAsIntegers) -> Iterator[Complaint]:
    yield Complaint(
        f"{fact.file} stores floats, which soundfile rounds to integers without scaling them, "
        'so nearly all become 0: read them with `dtype="float32"`'
    )
