"""Programs run in this process, with a census at each `stop()`, and their leaks are fixed."""

import textwrap

import pytest

from support.census import census
from tensorwise.check.fixing import apply_edits
from tensorwise.live.bridge import Frame
from tensorwise.live.memory.history import History
from tensorwise.live.memory.leaks import find_leaks
from tensorwise.project.workspace import Workspace

PROGRAM = """import collections, torch
model = torch.nn.Linear(4, 1)
{before}
for step in range(4):
    out = model(torch.ones(3, 4))
    loss = out.mean()
{inside}
    stop()
{after}
"""
METER = """class Meter:
    def __init__(self):
        self.sum = 0
    def update(self, value, n):
        self.sum += value * n
class Other:
    def update_too(self, value):
        self.sum += value
meter = Meter()"""


def program(before, inside, after=""):
    return PROGRAM.format(before=before, inside=textwrap.indent(inside, "    "), after=after)


def leaks_of(text, folder, *others):
    path = folder / "program.py"
    path.write_text(text)
    history, growing = History(), []

    def stop():
        history.reach(Frame("one", 1, None, pause=len(history.stops) + 1), "")
        growing[:] = history.growing(census(names, path))

    names = {"stop": stop}
    exec(compile(text, str(path), "exec"), names)
    problems = []
    leaks = history.confirmed(find_leaks(growing, [str(path), *others], Workspace(), problems))
    assert problems == []
    return leaks


@pytest.mark.parametrize(
    ("before", "inside", "after", "fixed"),
    [
        ("kept = []", "loss.backward()\nkept.append(loss)", "", "kept.append(loss.item())"),
        ("kept = []", "kept.append(out.cpu())", "", "kept.append(out.cpu().detach())"),
        ("kept = []", "kept += [loss]", "torch.stack(kept)", "kept += [loss.detach()]"),
        ("kept = []", "kept.append(loss)", "[it.item() for it in kept]", "(loss.detach())"),
        ("kept = {}", "kept[step] = loss", "", "kept[step] = loss.item()"),
        ("kept = []", "kept.append({'at': step, 'loss': loss})", "", "step, 'loss': loss.item()}"),
        ("kept = []", "kept.append((out, step, loss))", "", "(out.detach(), step, loss.detach())"),
        (
            "kept = collections.defaultdict(list)",
            "kept['step'].append(step)\nkept['loss'].append(loss)",
            "",
            "kept['loss'].append(loss.item())",
        ),
        (
            "kept = []\ndef note(log, value):\n    log.append(value)",
            "note(kept, loss)",
            "",
            "log.append(value.item())",
        ),
        (
            "kept = []\nmodel.register_forward_hook(lambda m, x, y: kept.append(y))",
            "loss.backward()",
            "",
            "kept.append(y.detach())",
        ),
        ("total = 0", "loss.backward()\ntotal += loss", "", "total += loss.item()"),
        ("total = 0", "total = loss + total", "total.item()", "total = loss.detach() + total"),
        ("mean = 0", "mean = 0.9 * mean + 0.1 * loss", "", "mean + (0.1 * loss).item()"),
        ("rows = torch.ones(0, 1)", "rows = torch.cat([rows, out])", "", "[rows, out.detach()]"),
        ("sums = {}", "sums['a'] = sums.get('a', 0) + loss", "", "0) + loss.item()"),
        (
            "kept = []",
            "loss.backward()\nkept.append(loss)",
            "for loss in kept:\n    pass",
            "s.item())",
        ),
        (METER, "meter.update(loss, 3)", "", "self.sum += (value * n).item()"),
    ],
)
def test_the_fix_ends_the_leak(tmp_path, before, inside, after, fixed):
    text = program(before, inside, after)
    [leak] = leaks_of(text, tmp_path)
    [cured] = apply_edits({tmp_path / "program.py": text}, leak.finding.fixes[0].edits).values()
    assert fixed in cured
    assert leaks_of(cured, tmp_path) == []


@pytest.mark.parametrize(
    ("before", "inside", "after"),
    [
        ("kept = []", "kept.append(loss)", "torch.stack(kept).sum().backward()"),
        ("total = 0", "total += loss", "cost = total / 4\ncost.backward()"),
        ("total = 0\ndef learn(cost):\n    cost.backward()", "total += loss", "learn(total)"),
        ("kept = []", "kept.append(loss)", "for it in kept:\n    it.backward()"),
        ("kept = []", "kept.append(loss)", "torch.autograd.grad(sum(kept), model.weight)"),
        ("kept = []\ndef training_step():\n    return sum(kept)", "kept.append(loss)", ""),
        ("kept = collections.deque(maxlen=10)", "kept.append(loss)", ""),
        ("kept = [None]", "kept[0] = loss", ""),
        ("state = torch.ones(4)", "state = state + model(state)", ""),
        ("kept = []", "kept.append(loss)  # tensorwise: ignore[memory]", ""),
    ],
)
def test_no_leak(tmp_path, before, inside, after):
    assert leaks_of(program(before, inside, after), tmp_path) == []


def test_two_lines_that_may_be_the_one_are_named_and_not_blamed(tmp_path):
    [leak] = leaks_of(program("kept = []", "kept.append(loss)\nkept.append(step)"), tmp_path)
    assert [site.span.line for site in leak.sites] == [7, 8]
    assert leak.finding is None


def test_a_leak_stays_flagged_while_stepping_and_until_it_shrinks(tmp_path):
    growing = program("kept = []", "kept.append(loss)", "stop()")
    [leak] = leaks_of(growing, tmp_path)
    assert leak.keeper["size"] == 3 * (3 * 4 * 4 + 4)  # The last are under `out` and `loss`.
    assert leak.finding.message == (
        "`kept` keeps `loss` with its autograd graph (the record of how it was computed), "
        "so memory grows on every iteration. It grew between two stops, and held the record of how "
        "4 results were computed"
    )
    assert leaks_of(growing + "kept.pop()\nstop()", tmp_path) == []


@pytest.mark.parametrize(
    ("model", "after", "safe"),
    [
        ("", "print(f'{total:.3f}')", {".item()", ".detach()"}),
        ("model.half()", "print(f'{total:.3f}')", {".detach()"}),
        ("", "print(total)", set()),
    ],
)
def test_a_fix_is_as_safe_as_the_rule_says(tmp_path, model, after, safe):
    text = program(f"total = 0\n{model}", "total += loss", after)
    [leak] = leaks_of(text.replace("ones(3, 4)", "ones(3, 4).to(model.weight)"), tmp_path)
    assert {fix.edits[-1].text for fix in leak.finding.fixes if fix.safe} == safe


@pytest.mark.parametrize(("use", "leaks"), [("sum(costs).backward()", 0), ("len(costs)", 1)])
@pytest.mark.parametrize(
    "call", ["import learning\nlearning.learn(kept)", "from learning import learn\nlearn(kept)"]
)
def test_graphs_are_followed_into_other_files(tmp_path, call, use, leaks):
    other = tmp_path / "learning.py"
    other.write_text(f"def learn(costs):\n    {use}\n")
    later = f"def later():\n{textwrap.indent(call, '    ')}"
    text = program("kept = []", "kept.append(loss)", later)
    assert len(leaks_of(text, tmp_path, str(other))) == leaks


def test_a_kept_model_output_is_counted_and_gets_advice_that_works(tmp_path):
    before = "from transformers.modeling_outputs import SequenceClassifierOutput\nkept = []"
    inside = "output = SequenceClassifierOutput(loss=loss, logits=out)\nkept.append({})"
    (leak,) = leaks_of(program(before, inside.format("output")), tmp_path)
    assert leak.keeper["graphs"] == 4
    assert leak.cure == "output.logits.detach()" and leak.cure in leak.finding.message
    assert leaks_of(program(before, inside.format(leak.cure)), tmp_path) == []


@pytest.mark.parametrize("lines", [1, -1])
def test_the_largest_leak_comes_first(tmp_path, lines):
    inside = ["few.append(loss)", "many.append(model(torch.ones(999, 4)))"][::lines]
    before = ["few = []", "many = []"][::lines]
    leaks = leaks_of(program("\n".join(before), "\n".join(inside)), tmp_path)
    assert [leak.keeper["path"] for leak in leaks] == ["many", "few"]
