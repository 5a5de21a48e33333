"""Which statements hold a line, going by indentation, since half-written code has no tree."""

from __future__ import annotations

import re
from functools import cached_property

from tensorwise.base.source import Source
from tensorwise.syntax.cells import headers
from tensorwise.syntax.holes import indent_of, is_code, opens_long_string

_LOOP = re.compile(r"\s*(?:async\s+)?(?:for|while)\b")
_DEFINITION = re.compile(r"\s*(?:async\s+)?(?:def|class)\b")
_SEQUEL = re.compile(r"\s*(?:[)\]}]|(?:else|elif|except|finally)\b)")
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#.*""")


class Outline(Source):
    def holders(self, line: int) -> list[int]:
        """The first lines of its statement, of those around that, and of its paragraph.

        A line without code belongs to the last that has some.
        """
        found: list[int] = []
        for number in filter(self._has_code, range(line, 0, -1)):
            if not found or self._depth(number) < self._depth(found[-1]):
                found.append(number)
                if self._depth(number) == 0:
                    return [*found, self._paragraph(number)]
        return found or [1]

    def is_loop(self, line: int) -> bool:
        return _LOOP.match(self.line(line)) is not None

    def is_definition(self, line: int) -> bool:
        return _DEFINITION.match(self.line(line)) is not None

    def ends(self, block: int, line: int) -> bool:
        """Whether the block that starts at `block` has no code below `line`."""
        below = filter(self._has_code, range(line + 1, len(self.lines) + 1))
        following = next((it for it in below if not _SEQUEL.match(self.line(it))), None)
        return following is None or self._depth(following) <= self._depth(block)

    def goes_on(self, line: int) -> bool:
        """Whether the statement that starts here needs more lines, as a header does."""
        code = _STRING_OR_COMMENT.sub("", self.line(line)).strip()
        is_open = sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))
        return is_open or code.endswith((":", "\\")) or self.swallows_what_follows(line)

    def swallows_what_follows(self, line: int) -> bool:
        """Until a decorator or a long string is complete, the code below is taken for its rest."""
        return self.line(line).lstrip().startswith("@") or opens_long_string(self.line(line))

    def _paragraph(self, line: int) -> int:
        while line not in self._cells and self._has_code(line - 1) and self._depth(line - 1) == 0:
            line -= 1
        return line

    def _depth(self, line: int) -> float:
        """An `else` or a closing bracket lies within the statement that it continues."""
        text = self.line(line)
        return len(indent_of(text)) + (0.5 if _SEQUEL.match(text) else 0)

    def _has_code(self, line: int) -> bool:
        return line in self._cells or (is_code(self.line(line)) and line not in self._quoted)

    @cached_property
    def _cells(self) -> set[int]:
        return {header.line for header in headers(self.text)}

    @cached_property
    def _quoted(self) -> set[int]:
        """The lines that begin within a long string."""
        quoted, is_open = set(), False
        for number, text in enumerate(self.lines, 1):
            if is_open := is_open and number not in self._cells:
                quoted.add(number)
            is_open ^= opens_long_string(text)
        return quoted
