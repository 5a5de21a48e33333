"""Finds the settings that hold for a path."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tensorwise.base.results import Problem
from tensorwise.base.source import Source
from tensorwise.project import outside
from tensorwise.project.globs import matches
from tensorwise.project.options import Options
from tensorwise.project.pyproject import has_table, parse_toml, read_table
from tensorwise.project.settings import CONFIG_NAME, Settings


@dataclass(frozen=True)
class Overrides:
    """What the command line or the editor lays over pyproject.toml."""

    by_folder: Mapping[Path, Options] = field(default_factory=dict)
    elsewhere: Options | None = None
    # Files and folders that the user asked for by name, so that no glob that matches one counts.
    named: frozenset[Path] = frozenset()

    def options_for(self, path: Path) -> Options | None:
        around = (self.by_folder[folder] for folder in path.parents if folder in self.by_folder)
        return next(around, self.elsewhere)


class Configuration:
    def __init__(self, read: Callable[[Path], str]) -> None:
        self._read = read
        self.overrides = Overrides()

    def file_for(self, path: Path) -> Path | None:
        """The nearest pyproject.toml with a `[tool.tensorwise]` table, else the nearest at all."""
        nearest = None
        for config in self._candidates(path, []):
            if has_table(config.text):
                return config.path
            nearest = nearest or config.path
        return nearest

    def settings(self, path: Path, codes: Collection[str], problems: list[Problem]) -> Settings:
        config = next((it for it in self._candidates(path, problems) if has_table(it.text)), None)
        table = read_table(config, codes, problems) if config else None
        sources = [it for it in (self.overrides.options_for(path), table) if it]
        for named in self.overrides.named.intersection((path, *path.parents)):
            sources = [_sparing(options, named, is_folder=named != path) for options in sources]
        return Settings(tuple(sources))

    def lost_fence(self, path: Path, codes: Collection[str]) -> tuple[Path, str] | None:
        """The settings that may be meant to keep fixes away from `path`, and why they cannot."""
        if (options := self.overrides.options_for(path)) and options.lost_fence:
            return options.base, "has a mistake in its settings"
        for config in (folder / CONFIG_NAME for folder in path.parents):
            if not outside.lexists(config):
                continue
            if not outside.isfile(config):
                return config, "cannot be read"
            try:
                text = self._read(config)
            except ValueError as error:
                return config, str(error)
            try:
                parse_toml(text)
            except ValueError as error:
                return config, f"is not valid TOML: {error}"
            if has_table(text):
                table = read_table(Source(config, text), codes, [])
                is_whole = table is not None and not table.lost_fence
                return None if is_whole else (config, "has a mistake in [tool.tensorwise]")
        return None

    def _candidates(self, path: Path, problems: list[Problem]) -> Iterator[Source]:
        for folder in path.parents:
            if outside.isfile(config := folder / CONFIG_NAME):
                try:
                    yield Source(config, self._read(config))
                except ValueError as error:
                    message = f"{error}, so its settings are not used"
                    problems.append(Problem(config, message, in_settings=True))
                    yield Source(config, "")


def _sparing(options: Options, path: Path, is_folder: bool) -> Options:
    kept = (glob for glob in options.exclude if not matches((glob,), options.base, path, is_folder))
    return replace(options, exclude=tuple(kept))
