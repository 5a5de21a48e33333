"""A call that waits for every process is made by the main process alone.

`gather`, `reduce`, `wait_for_everyone` and `barrier` return when all processes have made the call.
With one process the program works, and with several it hangs.

Reported:

    from accelerate import Accelerator

    accelerator = Accelerator()
    scores = torch.rand(4)
    if accelerator.is_main_process:
        print(accelerator.gather(scores))

Instead:

    from accelerate import Accelerator

    accelerator = Accelerator()
    scores = accelerator.gather(torch.rand(4))
    if accelerator.is_main_process:
        print(scores)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorwise.base.results import Severity
from tensorwise.model import timeline
from tensorwise.model.facts.accelerate import Collective
from tensorwise.model.facts.log import Facts
from tensorwise.ruling.api import Complaint, rule
from tensorwise_rules.queries.operands import callee_of, quoted

ONE_PROCESS = ("is_main_process", "is_local_main_process", "is_global_zero")
RANKS = (*ONE_PROCESS, "process_index", "local_process_index", "global_rank", "local_rank")


@rule("library/lone-collective", Severity.WARNING)
def check(call: Collective, facts: Facts) -> Iterator[Complaint]:
    site = call.where.site
    if any(facts.uses(".num_processes .world_size", site.at(it)) for it in site.conditions):
        return  # there may be no other
    others = [it for it in facts.of(Collective) if it is not call]
    for branch, is_else in timeline.enclosing(call.where, (ast.If,)):
        assert isinstance(branch, ast.If)
        test = branch.test
        parts = (
            test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
        )
        if is_else or not any(getattr(part, "attr", "") in ONE_PROCESS for part in parts):
            continue
        has_other_way = branch.orelse or isinstance(branch.body[-1], (ast.Return, ast.Continue))
        if not has_other_way and not any(_waits_instead(it, branch) for it in others):
            yield Complaint(
                f"{quoted(callee_of(call.where.site), 'this call')} waits for every process, but "
                "only the main one gets here, so with several it hangs"
            )
            return


def _waits_instead(other: Collective, branch: ast.If) -> bool:
    """The other processes may make their call under the opposite test."""
    tests = (
        it.test
        for it, _ in timeline.enclosing(other.where, (ast.If,))
        if isinstance(it, ast.If) and it is not branch
    )
    return any(
        isinstance(test, (ast.UnaryOp, ast.Compare)) and getattr(part, "attr", "") in RANKS
        for test in tests
        for part in ast.iter_child_nodes(test)
    )
