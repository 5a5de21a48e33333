"""The stand-ins that a quantizable model holds, which do the plain thing until it is converted."""

from __future__ import annotations

from tensorwise.engine.registry import library_class, lookup, method
from tensorwise.libraries.torch.modules import MODULE

for _name in ("QuantStub", "DeQuantStub"):
    _stub = library_class(f"torch.ao.quantization.{_name} torch.quantization.{_name}", MODULE)
    method(_stub, "forward")(lambda run, self, x: x)

_FUNCTIONAL = library_class(
    "torch.ao.nn.quantized.FloatFunctional torch.nn.quantized.FloatFunctional", MODULE
)
method(_FUNCTIONAL, "add mul cat matmul")(
    lambda called, run, self, *args, **kwargs: run.invoke(lookup(f"torch.{called}"), args, kwargs)
)
method(_FUNCTIONAL, "add_relu")(
    lambda run, self, x, y: run.call(lookup("torch.relu"), run.operate("add", x, y))
)
