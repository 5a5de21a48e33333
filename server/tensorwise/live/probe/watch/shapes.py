"""Records what the user's statements assign, by the path of calls that leads to each.

Once its first allowance is spent, tracing wakes only briefly, where new code is likely: as a model
is built, after ever rarer steps, and at `eval()`.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..frames import callers, loaded_libraries, loaded_modules
from ..instances import name_of
from ..isolation import loaded_torch, never_compile, uncompiled
from .looks import Looker, fields_in, merged
from .opened import Opened
from .session import current
from .tracing import Path, Tracer
from .watchers import Watcher

AT_FIRST = 61_000
_FOR_MODEL = 25_000
_FOR_STEP = 3_000
_FOR_EVALUATION = 12_000
_PER_LOOK = 2
_EARLY_STEPS = 12
_MOST_MODELS, _MOST_EVALUATIONS = 2, 3
_MOST_SITES = 10_000


def watcher() -> Shapes:
    return Shapes()


class Shapes(Tracer, Watcher):
    def start(self) -> None:
        torch = self._torch = loaded_torch()
        self._opened, self._looker, self._seed = Opened(), Looker(torch), torch.initial_seed()
        self._sites: dict[Path, dict[str, Any]] = {}
        self._widths: set[int] = set()  # the axes of parameters
        self._batches: set[int] = set()
        self._round = 0  # counts batches and steps: within one, visits see the same data
        self._steps = self._models = self._next_sample = 0
        self._evaluations: set[Path] = set()
        self._evals: tuple[Any, Any] | None = None  # torch's, and ours
        self._is_compiling = (
            getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
        )

        def registered(_module: object, _name: str, parameter: object) -> None:
            if not self._is_compiling():
                uncompiled(self._guarded, self._registered, parameter)

        never_compile(registered)
        self._hook = torch.nn.modules.module.register_module_parameter_registration_hook(registered)
        self.hide()
        self.wake(AT_FIRST)
        self.is_whole &= self.is_awake

    def _guarded(self, action: Callable[[Any], None], argument: object) -> None:
        try:
            action(argument)
        except Exception:
            self.fail()

    def _site(self, path: Path) -> dict[str, Any] | None:
        if path and path not in self._sites and len(self._sites) < _MOST_SITES:
            when = {"early": not self._steps, "late": self._opened.has_read_back}
            self._sites[path] = {"looks": {}, "layers": set(), "rounds": 0, "round": -1, **when}
        return self._sites.get(path)

    def assigned(self, path: Path, frame: FrameType, targets: tuple[str, ...]) -> None:
        variables = frame.f_locals  # Before 3.13 a copy, which must not keep what was deleted.
        site = self._sites.get(path) or self._site(path)
        if site is None:
            return
        site["rounds"] += site["round"] != self._round
        site["round"], looks, looker = self._round, site["looks"], self._looker
        for target in targets:
            if looks.get(target, True):
                name, _, attribute = target.partition(".")
                value = variables.get(name)
                look = looker.look(fields_in(value).get(attribute) if attribute else value)
                looks[target] = merged(looks.get(target, look), look)
        self.allowance -= _PER_LOOK * looker.looked
        looker.looked = 0

    def in_library(self, frame: FrameType) -> None:
        code, home = frame.f_code, str(frame.f_globals.get("__name__"))
        if home == "torch.utils.data.dataloader" and code.co_name == "__next__":
            self._round += 1
            sampler = fields_in(frame.f_locals["self"]).get("_index_sampler")
            if type(size := fields_in(sampler).get("batch_size")) is int:
                self._batches.add(size)
        elif home.startswith("torch.nn.modules.") and code.co_argcount > 1 and frame.f_back:
            if self.outline(frame.f_back.f_code.co_filename):
                given, names = frame.f_locals, code.co_varnames[1 : code.co_argcount]
                sizes = tuple((it, given[it] if type(given[it]) is int else None) for it in names)
                if any(size for _, size in sizes) and (site := self._site(self.path_to(frame))):
                    site["layers"].add((name_of(type(given["self"])), sizes))

    def wake(self, allowance: int) -> None:
        self.due = current().due = 0
        super().wake(allowance)

    def interrupted(self, running: list[Path]) -> None:
        self.due = self._next_sample
        for site in filter(None, map(self._sites.get, running)):
            site["torn"] = True  # It may build more layers than were seen.
        if self._evals is None:
            stock = self._torch.nn.Module.eval

            @functools.wraps(stock)
            def evaluate(module: object) -> object:
                result = stock(module)
                if not self._is_compiling():
                    uncompiled(self._guarded, self._evaluating, None)
                return result

            never_compile(evaluate)
            self._evals, self._torch.nn.Module.eval = (stock, evaluate), evaluate

    def _evaluating(self, _: None) -> None:
        if len(self._evaluations) < _MOST_EVALUATIONS:
            places = ((it.f_code.co_filename, it.f_lineno) for it in callers(sys._getframe(1)))
            path = tuple(place for place in places if place[0] in self.texts)
            if path not in self._evaluations:
                self._evaluations.add(path)
                self.wake(_FOR_EVALUATION)

    def _registered(self, parameter: object) -> None:
        if look := self._looker.look(parameter):
            self._widths.update(look[2])
        if not self.is_awake and self._models < _MOST_MODELS:
            self._models += 1
            self.wake(_FOR_MODEL)

    def after_step(self, optimizer: Any) -> None:
        self._round += 1
        steps = self._steps = current().steps
        if steps == 1:
            self._hook.remove()
            self._read_modules()  # before the user edits them
        if steps >= self._next_sample:
            self._next_sample = steps + 1 if steps < _EARLY_STEPS else steps * 3 // 2
            self.wake(_FOR_MODEL if steps == 1 else _FOR_STEP)
        elif not self.is_whole:  # Samples that lie far apart say more.
            self.allowance = 0

    def _read_modules(self) -> None:
        for _, file, _ in loaded_modules():
            self.text(file)

    def stop(self) -> None:
        super().stop()
        self._opened.is_on = False
        self._hook.remove()
        if self._evals and self._torch.nn.Module.eval is self._evals[1]:
            self._torch.nn.Module.eval = self._evals[0]

    def result(self) -> object:
        if self.failure:
            raise RuntimeError(self.failure)
        if self.main is None:
            return None
        self._read_modules()
        layers = (given for site in self._sites.values() for _, given in site["layers"])
        sizes = self._widths.union(size for given in layers for _, size in given)
        for site in self._sites.values():
            site["layers"] = [] if site.get("torn") else list(site["layers"])
            for name, look in site["looks"].items():
                if look and look[0] == "int" and not (site["early"] and look[1] in sizes):
                    site["looks"][name] = None  # It may have been read from a tensor.
        read, written = self._opened.read, self._opened.written
        return {
            "main": self.main,
            "texts": self.texts,
            "libraries": loaded_libraries(),
            "sites": list(self._sites.items()),
            "widths": sorted(self._widths),
            "batches": sorted(self._batches),
            "whole": self.is_whole,
            "seeded": self._torch.initial_seed() != self._seed,
            "arguments": len(sys.argv) > 1,
            "read": {path: time for path, time in read.items() if path not in written},
        }
