"""What to suggest for a misspelt key, code or word."""

from __future__ import annotations

from collections.abc import Collection


def nearest(name: str, valid: Collection[str], likeness: float = 0) -> str | None:
    """None if nothing is at least that alike, on a scale from 0 to 1."""
    from difflib import get_close_matches

    # `mismatch` is nearer to `shape/mismatch` than to any short word.
    spellings = {it.rpartition("/")[2].lower(): it for it in sorted(valid)}
    spellings |= {it.lower(): it for it in valid}
    found = get_close_matches(name.lower(), spellings, n=1, cutoff=likeness)
    return spellings[found[0]] if found else None


def misspelt(name: str, valid: Collection[str], likeness: float) -> str | None:
    """As `nearest`, but a name with other digits is a sibling, and not the same thing."""
    digits = [*filter(str.isdigit, name)]
    return nearest(name, [it for it in valid if [*filter(str.isdigit, it)] == digits], likeness)


def unknown(what: str, name: object, valid: Collection[str]) -> str:
    return f"the unknown {what} `{name}`; did you mean `{nearest(str(name), valid)}`?"
