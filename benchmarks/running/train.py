"""`train.py STEPS [FIRST]`. Its steps take a few milliseconds, where a cost for each shows most.

With FIRST it must be watched. After that many steps, watched ones take turns with as many others,
for which the probe is taken out of torch, and it prints the CPU time of each pair of turns.
"""

import gc
import itertools
import json
import random
import sys
import time
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import torch
from torch import nn

TURN = 4  # steps


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(1, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.head = nn.Linear(8 * 14 * 14, 10)

    def forward(self, images: torch.Tensor) -> Any:
        maps = self.features(images)
        return self.head(maps.flatten(1))


def training() -> Iterator[None]:
    data = torch.utils.data.TensorDataset(torch.randn(2048, 1, 16, 16), torch.randint(10, (2048,)))
    model = Net()
    optimizer = torch.optim.Adam(model.parameters())
    while True:
        for images, labels in torch.utils.data.DataLoader(data, 64, shuffle=True):
            optimizer.zero_grad()
            loss: Any = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            yield


def take_turns(steps: Iterator[None], last: int) -> Iterator[list[float]]:
    """Seconds for each step, plain and watched."""
    session = sys.modules["_tensorwise_run.live.probe.watch.session"].current()
    hooks = sys.modules["torch.optim.optimizer"]._global_optimizer_post_hooks
    functions = [it for it in gc.get_objects() if type(it) is FunctionType]
    ours, our_hooks = {it: it.__code__ for it in functions}, dict(hooks)
    session._watchers["health"].stop()  # It gives torch's functions their own code back.
    codes = {it: (it.__code__, code) for it, code in ours.items() if it.__code__ is not code}
    while session.steps < last:
        pair = [0.0, 0.0]
        for is_watched in random.sample([False, True], 2):
            for function, both in codes.items():
                function.__code__ = both[is_watched]
            hooks.clear()
            hooks.update(our_hooks if is_watched else {})
            began, count = time.process_time(), 0
            while count < TURN or session._watchers["shapes"].is_awake:
                next(steps)
                count += 1
            pair[is_watched] = (time.process_time() - began) / count
        yield pair


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    steps = training()
    for _ in itertools.islice(steps, int(sys.argv[-1])):
        pass
    if sys.argv[2:]:
        print(json.dumps(list(take_turns(steps, int(sys.argv[1])))))
