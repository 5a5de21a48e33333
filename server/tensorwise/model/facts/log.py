"""What a rule is given."""

from tensorwise.model.doubt import absence, blame
from tensorwise.model.facts.records import Records


class Facts(Records):
    """All that one run observed, and how far that can be relied on."""

    may_blame = staticmethod(blame.may_blame)
    is_unguarded = staticmethod(blame.is_unguarded)
    is_unscreened = staticmethod(blame.is_unscreened)
    knows_callers = staticmethod(blame.knows_callers)
    surely_absent = absence.surely_absent
    accounts_for = absence.accounts_for
