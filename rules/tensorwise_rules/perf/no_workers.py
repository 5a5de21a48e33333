"""A dataset that decodes files feeds a GPU from the main process.

With the default `num_workers=0`, the GPU waits while each batch is read and decoded. Workers
prepare the next batches in the meantime.

Reported:

    def train(folder):
        from torchvision import datasets, transforms
        images = datasets.ImageFolder(folder, transforms.ToTensor())
        model = nn.Conv2d(3, 8, 3).cuda()
        for batch, _ in torch.utils.data.DataLoader(images, batch_size=1):
            model(batch.cuda()).mean().backward()

Instead:

    def train(folder):
        from torchvision import datasets, transforms
        images = datasets.ImageFolder(folder, transforms.ToTensor())
        model = nn.Conv2d(3, 8, 3).cuda()
        for batch, _ in torch.utils.data.DataLoader(images, batch_size=1, num_workers=4):
            model(batch.cuda()).mean().backward()

An explicit `num_workers=0` is not reported. The fix is unsafe: on Windows and macOS, workers need
the script's body to be under `if __name__ == "__main__":`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.core import Operation
from tensorwise.model.facts.data import DEFAULTS, LoaderPass
from tensorwise.model.facts.log import Facts
from tensorwise.model.names import DATA_LOADER, SUBSET
from tensorwise.model.values.objects import Function, Instance
from tensorwise.model.values.unknown import Value
from tensorwise.ruling.api import Complaint, rule
from tensorwise.syntax import imports
from tensorwise.syntax.walking import walk
from tensorwise_rules import edits
from tensorwise_rules.perf._loops import on_gpu
from tensorwise_rules.queries.operands import class_name
from tensorwise_rules.queries.passes import calls_fed

DECODERS = frozenset(
    """PIL.Image.open cv2.imread skimage.io.imread imageio.imread matplotlib.pyplot.imread
    torchvision.io.read_image torchvision.io.decode_image torchaudio.load librosa.load
    soundfile.read pydicom.dcmread nibabel.load numpy.load torch.load""".split()
)
WORKERS_POSITION = list(DEFAULTS).index("num_workers")


@rule("perf/no-workers", Severity.INFO)
def check(each: LoaderPass, facts: Facts) -> Iterator[Complaint]:
    site, dataset = each.loader.site, each.settings.get("dataset")
    if each.settings.get("num_workers") != 0 or each.loader.cls.name != DATA_LOADER:
        return
    if not isinstance(site, Operation) or "num_workers" in site.kwargs:
        return
    while isinstance(dataset, Instance) and dataset.cls.name == SUBSET:
        dataset = dataset.vars.get("dataset")
    if len(site.args) > WORKERS_POSITION or not isinstance(dataset, Instance):
        return
    if _decodes(dataset) and any(any(map(on_gpu, c.inputs)) for c in calls_fed(each, facts)):
        yield Complaint(
            f"`{class_name(dataset)}` reads a file for each sample, and with no workers the GPU "
            "waits for it",
            fixes=edits.keyword_fixes("Use 4 workers", site, "num_workers", "4"),
            at=site,
        )


def _decodes(dataset: Instance) -> bool:
    """And keeps to the CPU, as a worker must."""
    reader: Value = dataset.cls.find("__getitem__")
    if not isinstance(reader, Function):
        return dataset.cls.name.startswith("torchvision.") and "samples" in dataset.vars
    callees = [node.func for node in walk(reader.node) if isinstance(node, ast.Call)]
    if any(getattr(callee, "attr", None) in ("to", "cuda") for callee in callees):
        return False
    return any(imports.dotted_name(reader.file, callee) in DECODERS for callee in callees)
