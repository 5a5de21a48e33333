"""A folder holds something other than the images that the program takes it to hold.

`os.listdir` gives every entry: notes, `.DS_Store` and inner folders too. `ImageFolder` needs one
folder of images for each class, and takes every folder for a class, even `.ipynb_checkpoints`.

In the examples, the images are in `photos/cats` and `photos/dogs`.

Reported:

    from torchvision.datasets import ImageFolder

    dataset = ImageFolder("photos/cats")

Instead:

    from torchvision.datasets import ImageFolder

    dataset = ImageFolder("photos")
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model.facts.images import NoClassFolder, NoImage
from tensorwise.ruling.api import Complaint, rule

CODE = "data/image-folder"


@rule(CODE, Severity.ERROR)
def check(fault: NoImage) -> Iterator[Complaint]:
    yield Complaint(
        f"the listing also gives `{fault.entry}`, which is no image: keep only the names with an "
        "image's suffix"
    )


@rule(CODE, Severity.ERROR)
def check_classes(fault: NoClassFolder) -> Iterator[Complaint]:
    problem = f"`{fault.root}` holds the images themselves"
    if fault.empty is not None:
        problem = f"its folder `{fault.empty}` has no image"
    yield Complaint(f"`ImageFolder` needs a folder of images for each class, but {problem}")
