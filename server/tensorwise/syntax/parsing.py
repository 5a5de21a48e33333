"""Python's own parser, made safe to call on any text."""

from __future__ import annotations

import ast
import io
import keyword
import re
import sys
import tokenize
import warnings
from contextlib import suppress
from itertools import islice

from tensorwise.base.source import LINE_END

MAX_TOKENS = 500_000  # each may take a kilobyte; this is some 60,000 lines of ordinary code
_TOKEN = re.compile(r"\d[\w.]*|\w+|\S")
_BOM = "\ufeff"
_TOO_SHORT_TO_OVERFLOW = 16_000  # characters
_LONG_CHAIN = 200  # operators; the parser's own limit is higher in every version


class TooDeep(SyntaxError):
    """Python's parser gave up. Without a line, no one statement is to blame."""


def is_too_long(text: str) -> bool:
    if len(text) <= MAX_TOKENS:
        return False
    return next(islice(_TOKEN.finditer(text), MAX_TOKENS, None), None) is not None


def parse(text: str) -> ast.Module:
    """Raises SyntaxError, or ValueError for what is not text."""
    if text.startswith(_BOM):  # an editor may leave it in the buffer
        text = "\f\f\f" + text[1:]  # as many bytes, which `ast` counts, and no indentation
    if "\0" in text:  # Python does not say where
        line = len(LINE_END.split(text.partition("\0")[0]))
        raise SyntaxError("null byte", ("", line, 1, ""))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # invalid escapes and the like are not ours to report
            if sys.version_info < (3, 11) and len(text) > _TOO_SHORT_TO_OVERFLOW:
                _check_depth(text)
            return ast.parse(text)
    except (RecursionError, MemoryError):
        error = TooDeep("nested too deeply")
        error.lineno = _first_long_chain(text)
        raise error from None


def _check_depth(text: str) -> None:
    """Python 3.10 crashes while it hands over a deep tree, but counts depth as it lists names."""
    import symtable

    with suppress(SyntaxError):
        symtable.symtable(text, "", "exec")


def _first_long_chain(text: str) -> int | None:
    """The line on which that statement starts."""
    start, chains = None, [0]  # one for each open bracket
    with suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
            if token.type == tokenize.NEWLINE:
                start, chains = None, [0]
            elif token.type in (tokenize.OP, tokenize.NAME):
                start = start or token.start[0]
                if token.string in ",;":
                    chains[-1] = 0
                elif token.string in ")]}" and len(chains) > 1:
                    chains.pop()
                elif token.type == tokenize.OP or keyword.iskeyword(token.string):
                    chains[-1] += 1
                    chains += [0] * (token.string in "([{")
                if sum(chains) > _LONG_CHAIN:
                    return start
    return None
