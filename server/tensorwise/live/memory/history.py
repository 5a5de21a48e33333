"""What one debug session held at each stop, and which keepers of graphs have grown."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from tensorwise.live.bridge import Frame
from tensorwise.live.memory.leaks import Leak
from tensorwise.live.probe.memory import DeviceMemory
from tensorwise.live.probe.memory_holders import Census
from tensorwise.live.probe.memory_keepers import Keeper

MOST_STOPS = 60

KeeperKey = tuple[str, str | None, str]


@dataclass
class Stop:
    pause: int
    place: str
    devices: dict[str, DeviceMemory] = field(default_factory=dict)
    graphs: dict[KeeperKey, int] | None = None  # None unless the variables were walked
    complete: bool = False
    # Whether each was counted in full both before and after it grew.
    growing: dict[KeeperKey, bool] = field(default_factory=dict)


class History:
    def __init__(self) -> None:
        self.stops: deque[Stop] = deque(maxlen=MOST_STOPS)

    def reach(self, frame: Frame, place: str) -> None:
        """Another frame or thread of the same pause is not a new stop."""
        if not self.stops or frame.pause > self.stops[-1].pause:
            self.stops.append(Stop(frame.pause, place))

    def record(self, devices: Sequence[DeviceMemory]) -> None:
        known = self.stops[-1].devices
        for figures in devices:
            # The status bar's figures are fewer than the view's, and may arrive later.
            if "free" in figures or figures["device"] not in known:
                known[figures["device"]] = figures

    def growing(self, census: Census) -> list[Keeper]:
        """Those that grew since the last walk, or grew before and have not shrunk."""
        *earlier, now = self.stops
        keepers = {_key(keeper): keeper for keeper in census["keepers"]}
        now.graphs = {key: keeper["graphs"] for key, keeper in keepers.items()}
        now.complete, now.growing = census["complete"], {}
        last = next((stop for stop in reversed(earlier) if stop.graphs is not None), None)
        if last is None or last.graphs is None:
            return []
        for key, graphs in now.graphs.items():
            before = last.graphs.get(key, 1)
            exact = last.complete and now.complete
            if graphs > before:
                now.growing[key] = key in last.graphs and exact
            elif key in last.growing and (graphs == before or not exact):
                now.growing[key] = last.growing[key]
        return [keepers[key] for key in now.growing]

    def confirmed(self, leaks: list[Leak]) -> list[Leak]:
        """With no line that adds to it, one that was not there before may be built in one go."""
        growing = self.stops[-1].growing
        return [leak for leak in leaks if leak.sites or growing.get(_key(leak.keeper))]


def _key(keeper: Keeper) -> KeeperKey:
    return keeper["file"], keeper["function"], keeper["path"]
