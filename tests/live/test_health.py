"""The report on silent faults that ends a run."""

import pickle
import re
import runpy
from pathlib import Path

import pytest

from support import forked
from support.documented import example
from support.programs import PRELUDE
from support.watching import watch
from tensorwise.base.results import Severity
from tensorwise.live.probe import memory_walk
from tensorwise.live.probe.watch import session
from tensorwise.live.probe.watch.health import curves, lookout, reading
from tensorwise.live.probe.watch.health.curves import MOST_POINTS, Curve
from tensorwise.ruling.api import all_rules

HELPERS = """
from torch.utils.data import DataLoader
opaque = eval("lambda value: value")
def train(model, loss_of, steps=4, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(steps):
        optimizer.zero_grad()
        loss_of(step).backward()
        optimizer.step()
"""
TEXT = (Path(__file__).parent / "health.md").read_text("utf-8")
PROGRAMS = dict(re.findall(r"^## (.*?)\n\n```python\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL))
EXPECTED = re.compile(r'# (error|warning|info): (\S+) "(.*)"( fix)?$')


@pytest.fixture(autouse=True)
def without_recording_or_haste(monkeypatch):
    monkeypatch.setattr(memory_walk, "_PATIENCE", 1000)
    monkeypatch.setattr(lookout, "_FREE_SECONDS", 1000)
    monkeypatch.setattr(session, "WATCHERS", ["crashes", "health"])


def run(folder, source, **options):
    (folder / "main.py").write_text(source)
    outcome = watch(folder, **options)
    assert not outcome.report.problems, [it.traceback for it in outcome.report.problems]
    return outcome


@pytest.mark.parametrize("title", PROGRAMS)
def test_the_findings_are_those_in_the_comments(title, tmp_path):
    source = PRELUDE + HELPERS + PROGRAMS[title]
    outcome = run(tmp_path, source)
    lines = enumerate(map(EXPECTED.search, source.splitlines()), 1)
    wanted = {(line, it[1], it[2]): (it[3], it[4]) for line, it in lines if it}
    found = {(it.span.line, it.severity.value, it.code): it for it in outcome.report.findings}
    assert found.keys() == wanted.keys(), [it.message for it in found.values()]
    for key, (text, has_fix) in wanted.items():
        assert text in found[key].message
        assert found[key].fixes or not has_fix
    assert outcome.summary.endswith("no silent fault seen.") == (not wanted)


@pytest.mark.parametrize("code", [code for code in all_rules() if code.startswith("run/")])
def test_the_examples_of_a_page(code, tmp_path):
    rule = all_rules()[code]
    [finding] = run(tmp_path, example(rule, "Reported")).report.findings
    assert (finding.code, finding.severity) == (code, rule.severity)
    assert run(tmp_path, example(rule, "Instead")).report.findings == []


def test_settings_apply(tmp_path):
    source = example(all_rules()["run/not-learning"], "Reported")
    settings = tmp_path / "pyproject.toml"
    settings.write_text('[tool.tensorwise]\nignore = ["run"]\n')
    assert run(tmp_path, source).report.findings == []
    settings.write_text('[tool.tensorwise.severity]\n"run/not-learning" = "error"\n')
    assert [it.severity for it in run(tmp_path, source).report.findings] == [Severity.ERROR]


def test_a_run_that_is_cut_short_proves_less(tmp_path):
    source = example(all_rules()["run/not-learning"], "Reported")
    assert [it.severity for it in run(tmp_path, source, steps=3).report.findings] == [Severity.INFO]


def test_the_curves_are_of_the_unscaled_loss_summed_over_a_step(tmp_path):
    program = """
weight = nn.Parameter(torch.ones(2))
optimizer, scaler = torch.optim.SGD([weight], lr=0.125), torch.amp.GradScaler("cpu")
for step in range(3):
    for part in (3 * weight[0], 4 * weight[1]):
        scaler.scale(part).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
"""
    outcome = run(tmp_path, PRELUDE + program)
    assert outcome.series["loss"] == [[1, 7], [2, 3.875], [3, 0.75]]
    assert outcome.series["gradient_norm"] == [[1, 5], [2, 5], [3, 5]]
    assert [step for step, size in outcome.series["memory"] if size > 1 << 20] == [1, 2, 3]
    assert outcome.summary == "3 optimizer steps; loss from 7 to 0.75; no silent fault seen."


def test_a_gpus_losses_are_read_in_batches_and_the_first_nan_keeps_its_step(tmp_path, monkeypatch):
    for module in (curves, reading):
        monkeypatch.setattr(module, "ACCELERATORS", ("cpu",))
    program = """
torch.Tensor.is_cpu = property(lambda tensor: False)
item, waits, model = torch.Tensor.item, set(), nn.Linear(1, 1)
torch.Tensor.item = lambda tensor: waits.add(len(begun)) or item(tensor)
begun = []
def loss_of(step):
    begun.append(step)
    return 0 * model.bias.sum() + model.weight.sum() * (torch.nan if step == 150 else 1)
train(model, loss_of, 200)
assert 8 <= len(waits) < 30, waits
"""
    outcome = run(tmp_path, PRELUDE + HELPERS + program)
    [finding] = outcome.report.findings
    assert "NaN in step 151" in finding.message
    assert [step for step, _ in outcome.series["loss"]] == [*range(1, 201)]


def test_most_late_steps_pass_with_no_look_and_a_late_nan_keeps_its_step(tmp_path):
    program = """
from tensorwise.live.probe.watch import session
watching, told = session.current(), []
tell = watching._tell
watching._tell = lambda *words: (told.append(watching.steps), tell(*words))
weight = nn.Parameter(torch.ones(1))
optimizer = torch.optim.SGD([weight], lr=0)
for step in range(1, 1501):
    optimizer.zero_grad()
    (weight * (float("nan") if step > 1489 else 1)).sum().backward()
    optimizer.step()
    if step == 1480:
        open("told", "w").write(str(sum(it > 1000 for it in told)))
"""
    outcome = run(tmp_path, PRELUDE + program)
    assert 0 < int((tmp_path / "told").read_text()) < 40
    assert outcome.summary.startswith("1,500 optimizer steps")
    assert any("step 1490" in it.message.replace(",", "") for it in outcome.report.findings)


def test_steps_that_are_counted_later_keep_their_losses_and_their_optimizers(tmp_path):
    program = """
weights = [nn.Parameter(torch.ones(1)) for _ in range(2)]
optimizers = [torch.optim.SGD([it], lr=1) for it in weights]
for step in range(1, 401):
    for weight, optimizer, loss in zip(weights, optimizers, (step, -1)):
        optimizer.zero_grad()
        for half in range(2):
            (weight - weight.detach() + loss / 2).sum().backward()
        optimizer.step()
"""
    outcome = run(tmp_path, PRELUDE + program)
    assert outcome.series["loss"] == [[2 * step - 1, step] for step in range(1, 401)]
    assert outcome.summary.startswith("800 optimizer steps")
    assert not outcome.report.findings


def test_a_long_curve_is_thinned_and_keeps_its_nan():
    curve = Curve()
    for step in range(1, 100_001):
        curve.add(step, float("nan") if step == 70_001 else step)
    points = curve.plain()
    assert MOST_POINTS / 2 <= len(points) <= MOST_POINTS
    assert (points[0], points[-1][0]) == ((256, 128.5), 100_000)
    assert [step for step, value in points if value == "NaN"] == [70_144]


OBSERVED = """
import pathlib, pickle, traceback, warnings
from torch._dynamo.utils import counters
torch.manual_seed(0)
seen = []
model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 1))
optimizer = torch.optim.Adam(model.parameters())

def loss_of(x):
    return nn.MSELoss()(model(x), x[:, 0]) + F.cross_entropy(model(x).T.softmax(1), x.T[:1])

def step(x, loss_of):
    optimizer.zero_grad()
    loss_of(x).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()

with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    for x in torch.utils.data.DataLoader(torch.randn(48, 4), 4, shuffle=True):
        step(x, loss_of)
    scripted = torch.jit.script(nn.CrossEntropyLoss())
    seen.append(scripted(x, torch.arange(4)).item())
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    whole = torch.compile(lambda x: F.mse_loss(model(x), x[:, 0]), backend="eager", fullgraph=True)
    for _ in range(10):
        step(x, lambda x: compiled(x).mean() + whole(x))
for failing in (
    lambda: F.cross_entropy(x, torch.full((4,), 9)),
    lambda: model(x).backward(),
    lambda: model(x[:, :2]),
    lambda: next(iter(torch.utils.data.DataLoader([None]))),
):
    try:
        failing()
    except Exception:
        seen.append(traceback.format_exc())
seen += [(str(it.message), it.filename, it.lineno) for it in warned]
seen += [dict(counters[name]) for name in ("frames", "graph_break", "stats")]
seen += [[it.tolist() for it in model.parameters()], torch.get_rng_state().tolist()]
pathlib.Path("seen").write_bytes(pickle.dumps([*seen, torch.is_anomaly_enabled()]))
"""


def test_results_warnings_tracebacks_and_compiled_graphs_stay_as_they_were(tmp_path):
    outcome = run(tmp_path, PRELUDE + OBSERVED)
    found = {it.code: it.message for it in outcome.report.findings}
    assert found.keys() == {"broadcast/all-pairs", "training/double-activation"}, found
    watched = pickle.loads((tmp_path / "seen").read_bytes())
    (tmp_path / "seen").unlink()
    forked.in_fork(tmp_path, False, lambda: bool(runpy.run_path(str(tmp_path / "main.py"))))
    assert watched == pickle.loads((tmp_path / "seen").read_bytes())
