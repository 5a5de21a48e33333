"""Words for memory that grows, and for time spent waiting."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Finding, Fix
from tensorwise.base.spelling import spell_bytes
from tensorwise.live.memory.leaks import find_leaks
from tensorwise.live.running.health.scene import Scene, Sighting, finding, words
from tensorwise.syntax.imports import called_name
from tensorwise_rules import edits
from tensorwise_rules.perf.no_workers import WORKERS_POSITION

_MOST_WORKERS = 8


@words("kept-graphs")
def kept_graphs(it: Sighting, scene: Scene) -> Iterator[Finding]:
    files = [name for name in it["files"] if scene.file(name)]
    problems = scene.report.problems
    for leak in find_leaks(it["keepers"], files, scene.workspace, problems, "with each step"):
        yield from filter(None, [leak.finding])


@words("growth")
def growth(it: Sighting, scene: Scene) -> Iterator[Finding]:
    if any(True for other in scene.of("kept-graphs") for _ in kept_graphs(other, scene)):
        return
    size, each = spell_bytes(int(it["size"])), spell_bytes(int(it["size"] / it["steps"]))
    holder = (
        f"`{it['holder']}`, in {it['scope']}, grew most, to {spell_bytes(it['held'])} or more"
        if "holder" in it
        else "No variable's tensors account for it"
    )
    message = f"memory grew by {size}, or {each} a step, and was still growing at the end. {holder}"
    yield from finding("run/growing-memory", scene.site(it["place"]), message, is_sure=False)


@words("waiting")
def waiting(it: Sighting, scene: Scene) -> Iterator[Finding]:
    code, site, fixes = "run/slow-loader", scene.site(it["place"]), []
    workers, cores = it["workers"] or 0, it["cores"]
    wanted = min(2 * workers or _MOST_WORKERS // 2, cores)
    advice = (
        f"With `num_workers={wanted}`, {'more ' * bool(workers)}batches are prepared meanwhile"
        if wanted > workers and cores > 1
        else "More workers would find no free core, so do less for each sample"
    )
    if site and isinstance(call := site.node, ast.Call) and wanted > workers and cores > 1:
        is_loader = called_name(site).endswith(".DataLoader")
        is_set = {None, "num_workers"} & {keyword.arg for keyword in call.keywords}
        if is_loader and not is_set and len(call.args) <= WORKERS_POSITION:
            edit = edits.add_keyword(site, "num_workers", str(wanted))
            code, fixes = "perf/no-workers", [Fix(f"Use {wanted} workers", (edit,))]
    message = (
        f"the run waited for this loader {it['share']:.0%} of the time, "
        f"{1000 * it['seconds'] / it['batches']:,.0f} ms for each batch. {advice}"
    )
    yield from finding(code, site, message, is_sure=False, fixes=fixes)
