"""From a document to the program's values. Each scalar knows its line, and rests on it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from tensorwise.base.assumptions import Assumption, Assumptions, Basis
from tensorwise.engine import files
from tensorwise.libraries.python.files import FileText, OpenFile
from tensorwise.model.facts.annotations import SizedBoxesRead
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import MAX_ITEMS, Dict, List, Many
from tensorwise.model.values.dims import assumed, assumptions_of, symbol
from tensorwise.model.values.unknown import (
    MISSING,
    SOME_BOOL,
    SOME_FLOAT,
    SOME_STR,
    UNKNOWN,
    Cause,
    Lost,
    Value,
)
from tensorwise.project.readers.documents import (
    INLINE,
    MAX_CONFIG_BYTES,
    MAX_VALUES,
    OPAQUE,
    Document,
    Keys,
    Summary,
)
from tensorwise.project.readers.yaml_files import Exponent

Reader = Callable[..., Document]
_SOME = {bool: SOME_BOOL, float: SOME_FLOAT, str: SOME_STR, Exponent: UNKNOWN}


def read(run: Machine, path: Value, reader: Reader, encoding: str = "utf-8") -> Document:
    """Raises NoFile."""
    document = files.read(run, path, reader, files.locate(run, path), encoding)
    if document.has_sized_boxes:
        run.record(SizedBoxesRead(files.display_name(run, path)))
    if document.settings:
        run.workspace.read.setdefault(document.path, document)  # a finding may point into it
    return document


def load(
    run: Machine,
    source: Value,
    reader: Reader,
    parse: Callable[[Path, str], Document],
    exponent: Callable[[str], Value] = str,
) -> Value:
    """What a parser makes of an open file, of a file's text, or of a string."""
    if isinstance(source, str) and len(source) <= MAX_CONFIG_BYTES:
        try:
            document = parse(INLINE, source)
        except ValueError as error:
            raise Lost(run.lose(Cause.FILE, f"the text {error}")) from None
        return Builder(document, "", assumptions_of(source), exponent).value(document.data)
    if (file := whole_file(source)) is None:
        raise Lost(run.lose(Cause.FILE, "its text is not known"))
    run.heap.set(file, "lines_read", UNKNOWN)
    encoding = file.encoding if file.is_text else "utf-8-sig"
    if not isinstance(encoding, str):
        raise Lost(run.lose(Cause.FILE, "its encoding is not known"))
    return value_of(run, file, read(run, file, reader, str(encoding)), exponent)


def whole_file(source: Value) -> OpenFile | None:
    """The file of which this is all the text, or which is open and has not been read from."""
    file = source.file if isinstance(source, FileText) and not source.is_line else source
    if isinstance(file, OpenFile) and getattr(source, "start", file.lines_read) == 0:
        return file
    return None


def value_of(
    run: Machine, path: Value, document: Document, exponent: Callable[[str], Value] = str
) -> Value:
    name, relied = files.display_name(run, path), files.rests_on(run, path)
    return Builder(document, name, relied, exponent).value(document.data)


class Builder:
    """`exponent` reads a scalar such as `1e-3`, on which the loaders of YAML differ."""

    def __init__(
        self,
        document: Document,
        name: str,
        relied: Assumptions,
        exponent: Callable[[str], Value] = str,
    ) -> None:
        self.settings = document.settings
        self.is_inline = document.path == INLINE
        self.name = name
        self.relied = relied
        self.of_path = frozenset(it for it in relied if it.kind is not Basis.FILE)
        self.exponent = exponent
        self.left = MAX_VALUES

    def value(self, data: object, keys: Keys = ()) -> Value:
        self.left -= 1
        if data is OPAQUE or self.left < 0:
            return UNKNOWN
        if isinstance(data, type):
            return _SOME.get(data) or symbol()
        if isinstance(data, Summary):
            length = None if data.length is None else assumed(data.length, self.relied)
            return List(Many(self.value(data.element, (OPAQUE,)), length))
        if isinstance(data, list):
            return List([self.value(item, (*keys, n)) for n, item in enumerate(data)])
        if isinstance(data, dict):
            return self._mapping(data, keys)
        scalar = self.exponent(data) if isinstance(data, Exponent) else data
        if isinstance(scalar, bool) or not isinstance(scalar, (int, float, str)):
            return scalar
        carrier = assumed(scalar, self._rests_on(keys))
        if not (self.is_inline and isinstance(scalar, int)):
            vars(carrier)["site"] = self.settings.get(keys)
        return carrier

    def _mapping(self, data: dict[object, object], keys: Keys) -> Dict:
        if len(data) > MAX_ITEMS:
            return Dict(others=UNKNOWN)
        known = {key: self.value(it, (*keys, key)) for key, it in data.items() if key is not OPAQUE}
        result = Dict(known, UNKNOWN if OPAQUE in data else MISSING)
        result.premises = {
            key: (value, self._rests_on((*keys, key)))
            for key, value in known.items()
            if isinstance(key, str) and (value is None or isinstance(value, bool))
        }
        return result

    def _rests_on(self, keys: Keys) -> Assumptions:
        if (setting := self.settings.get(keys)) is None or self.is_inline:
            return self.relied
        line = Assumption(Basis.SETTING, setting.name, file=self.name, span=setting.span)
        return self.of_path | {line}
