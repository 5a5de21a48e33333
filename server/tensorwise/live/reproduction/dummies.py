"""Expressions for tensors and arrays with the description of a live one."""

from __future__ import annotations

import math

from tensorwise.live.snapshot import Record


def dummy_tensor(record: Record) -> str:
    shape, dtype, strides = tuple(record["shape"]), record["dtype"], record["strides"]
    sizes = shape
    if strides is not None:
        sizes = (1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True)),)
    options = [] if dtype == "float32" else [f"dtype=torch.{dtype}"]
    if record["device"] != "cpu":
        options.append(f'device="{record["device"]}"')
    low, high = record.get("range", (0, 0))
    if dtype in ("float16", "bfloat16", "float32", "float64", "complex64", "complex128"):
        maker, leading = "rand", _spread(sizes)
    elif "values" in record:
        maker, leading = "tensor", str(record["values"])
    elif "true" in record and strides is None:
        where = "" if record["device"] == "cpu" else f", {options[-1]}"
        return f"(torch.arange({math.prod(shape)}{where}) < {record['true']}).view({shape})"
    elif low or high:  # The value that is likeliest to be out of range.
        maker, leading = "full", f"{sizes}, {low if -100 < low < 0 else high}"
    else:
        maker, leading = "ones" if dtype == "bool" else "zeros", _spread(sizes)
    text = f"torch.{maker}({', '.join([leading, *options])})"
    if strides is not None:
        text += f".as_strided({shape}, {tuple(strides)})"
    if record["parameter"]:
        return f"torch.nn.Parameter({text}{'' if record['grad'] else ', requires_grad=False'})"
    if record["grad"]:
        return f"{text}.requires_grad_()" + ("" if record["leaf"] else ".clone()")
    return text


def dummy_array(record: Record) -> str:
    text = f'numpy.zeros({tuple(record["shape"])}, dtype="{record["dtype"]}")'
    return text if record["shape"] or record["dtype"] == "object" else f"{text}[()]"


def _spread(sizes: tuple[int, ...]) -> str:
    return ", ".join(map(str, sizes)) if sizes else "()"
