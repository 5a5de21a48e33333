"""`Dataset.map` and `Dataset.filter`: the program's function runs on one description of a row."""

from __future__ import annotations

import ast

from tensorwise.base.assumptions import Basis, assuming
from tensorwise.engine.registry import method
from tensorwise.libraries.huggingface.datasets.cells import Stored, of_column, stored
from tensorwise.libraries.huggingface.datasets.dataset import Dataset, names_in, vague
from tensorwise.libraries.huggingface.encodings import WINDOWS
from tensorwise.libraries.huggingface.padding import entries_of
from tensorwise.model.facts.text_data import BadSetup
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import Dict, List
from tensorwise.model.values.dims import (
    ANONYMOUS,
    Dim,
    Poly,
    assumptions_of,
    batch_size,
    differs,
    equal,
)
from tensorwise.model.values.heap import tick
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Function, Kwargs, Modelled
from tensorwise.model.values.tensor import Tensor
from tensorwise.model.values.tokens import TokenCount, nested, token_count
from tensorwise.model.values.unknown import FAILED, MISSING, SOME_STR, UNKNOWN, Failed, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS, keywords_of
from tensorwise.ops.sizes import some_size
from tensorwise.syntax.walking import walk

CHUNK = 1000  # the default `batch_size`
UNFOLLOWED = (UNKNOWN_KEYWORDS, "with_rank", "features")


def _chunk(dataset: Dataset, options: Kwargs) -> Dim | None:
    if not options.get("batched"):
        return None
    size, total = options.get("batch_size", CHUNK), dataset.rows
    if isinstance(total, int) and options.get("num_proc") is None:
        if size is None or (isinstance(size, int) and size >= total):
            return total
    return 1 if size == 1 else batch_size(None, None, None)


def _apply(run: Machine, function: Value, row: Value, rows: Dim | None, options: Kwargs) -> Value:
    args: list[Value] = [row]
    if (inputs := options.get("input_columns")) is not None:
        args = [run.item(row, name) for name in names_in(inputs) or (UNKNOWN,)]
    if options.get("with_indices"):
        args.append(nested(some_size(), () if rows is None else (rows,)))
    kwargs = keywords_of(entries_of(options.get("fn_kwargs") or Dict()))
    with run.switched(mappers=(run.call_stack,), site=run.site):
        return run.invoke(function, tuple(args), kwargs)


def _is_followed(options: Kwargs) -> bool:
    switches = (options.get(name, False) for name in ("batched", "with_indices"))
    return options.keys().isdisjoint(UNFOLLOWED) and all(isinstance(it, bool) for it in switches)


@method(Dataset, "map")
def _map(run: Machine, self: Dataset, function: Value = None, **options: Value) -> Value:
    if function is None or not _is_followed(options):
        return vague().but(format=self.format)
    dropped = options.get("remove_columns")
    removed = () if dropped is None else names_in(dropped)
    if removed and self.lacks(run, removed):
        return FAILED
    chunk, began = _chunk(self, options), tick()
    row = self.cells(run, chunk, hidden_too=True)
    first = dict(row.entries.known) if isinstance(row, Dict) else {}
    result = _apply(run, function, row, chunk, options)
    given = entries_of(result)
    if result is None or isinstance(result, Failed):
        return result or self.but()
    if isinstance(result, (List, tuple, Tensor)) or kind_of(result) is str:
        run.blame(BadSetup("the function of `map` has to return a dict of columns"), "map")
        return FAILED
    if given is None or not isinstance(row, Dict):
        return vague(self.rows if chunk is None else None).but(format=self.format)
    kept = {} if removed is None else row.entries.known
    parts = {name: part for name, part in kept.items() if name not in (removed or ())}
    if given.entries.others is not MISSING and given is not row:
        parts = dict.fromkeys(parts, UNKNOWN)  # it may have replaced any
    parts |= given.entries.known if given is not row else {}
    if any(isinstance(part, Failed) for part in parts.values()):
        return FAILED
    if chunk is not None and _rejects_columns(run, parts, chunk):
        return FAILED
    lengths = [run.length(part) for part in parts.values()] if chunk is not None else []
    keeps_rows = chunk is None or any(equal(length, chunk) for length in lengths)
    columns = {}
    for name, part in parts.items():
        old = self.columns.get(str(name), None if self.is_whole else Stored())
        cell = stored(part) if chunk is None else of_column(run, part)
        if old and part is first.get(name) and cell.shape == old.shape:
            cell = old
        elif options.get("batch_size", CHUNK) == CHUNK and isinstance(self.rows, int):
            cell = _by_chunk(cell, began) if chunk and self.rows > CHUNK else cell
        columns[str(name)] = cell.replacing(old if name in self.columns else None)
    self = self.without(run.site, self.columns.keys() - columns, "`map` removes it")
    is_whole = removed is not None and row.entries.others is given.entries.others is MISSING
    shown = self.reformatted(lambda shown: (*shown, *(n for n in columns if n not in self.columns)))
    rows = self.rows if keeps_rows else some_size()
    return self.but(columns=columns, is_whole=is_whole, rows=rows, format=shown)


def _rejects_columns(run: Machine, parts: dict[Value, Value], chunk: Dim) -> bool:
    for name, part in parts.items():
        if kind_of(part) in (int, float, bool, str):
            problem = f"with `batched=True`, {name!r} has to be a list with an item for each row"
            return run.blame(BadSetup(f"{problem}, but it is a single value"), "map")
    lengths = {name: run.length(part) for name, part in parts.items() if isinstance(part, List)}
    for name, part in parts.items():
        tensor = part.as_tensor() if isinstance(part, Modelled) else part
        if isinstance(tensor, Tensor) and tensor.shape:
            lengths[name] = tensor.shape[0]
    kept = next((name for name, length in lengths.items() if length is chunk), None)
    for name, length in lengths.items() if kept is not None else ():
        if differs(length, chunk) or str(length) == WINDOWS:
            problem = f"{name!r} gets another number of rows than {kept!r} has"
            when = assuming(Basis.CIRCUMSTANCE, "once a text overflows")
            relied = when if str(length) == WINDOWS else assumptions_of(chunk)
            cure = "give one for each row, or drop the old columns with `remove_columns`"
            return run.blame(BadSetup(f"{problem}: {cure}"), "map", {}, relied)
    return False


def _by_chunk(cell: Stored, began: int) -> Stored:
    """`padding=True` makes the texts of one chunk alike, and not those of the next."""
    size = cell.shape[-1].symbol if cell.shape and isinstance(cell.shape[-1], Poly) else None
    if size is None or size.site is None or size.serial < began or size.name != "tokens":
        return cell
    is_cut = getattr(size.site, "kwargs", {}).get("truncation") not in (None, False)
    if not isinstance(size, TokenCount) and not is_cut:  # else each chunk may reach the limit
        key: tuple[str, Dim, Dim] = ("chunk", CHUNK, CHUNK)
        count = size.derived.setdefault(key, TokenCount(size.site, None, True, ANONYMOUS).dim)
        return cell._replace(shape=(*cell.shape[:-1], count))
    return cell


@method(Dataset, "filter")
def _filter(run: Machine, self: Dataset, function: Value = None, **options: Value) -> Value:
    if function is not None and _is_followed(options):
        chunk = _chunk(self, options)
        _apply(run, function, self.cells(run, chunk, hidden_too=True), chunk, options)
    evens_out = not isinstance(function, Function) or any(map(_fixes_size, walk(function.node)))
    lengths: dict[Dim, Dim] = {}

    def kept(cell: Stored) -> Stored:
        sizes = (lengths.setdefault(n, some_size()) if token_count(n) else n for n in cell.shape)
        element = SOME_STR if kind_of(cell.element) is str else cell.unranged().element
        return Stored(tuple(sizes) if evens_out else cell.shape, element)

    columns = {name: kept(cell) for name, cell in self.columns.items()}
    return self.but(columns=columns, rows=some_size())


def _fixes_size(node: ast.AST) -> bool:
    """As `len(ids) == n` does, or `>= n` of texts that were cut there."""
    return isinstance(node, (ast.Eq, ast.GtE, ast.Gt))
