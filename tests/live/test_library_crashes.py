"""Crashes in and around libraries, explained from live values alone, and then reproduced."""

import json
import runpy
import textwrap

import pytest

from support import probe
from tensorwise.check.fixing import apply_edits
from tensorwise.live.crash import explaining, refusals
from tensorwise.live.reproduction.script import answer_for
from tensorwise.live.sources import RunningSources
from tensorwise.project.workspace import Workspace
from tensorwise.ruling.api import all_rules

pytestmark = pytest.mark.filterwarnings("ignore")

# The source cannot see through `load`.
HEAD = """\
import pickle
import lightning, peft, timm, torch, torchvision, transformers
from torch import nn
from torch.utils.data import DataLoader

def load(value):
    return pickle.loads(pickle.dumps(value))

SMALL = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
ids, images = load(torch.ones(2, 5, dtype=torch.long)), load(torch.rand(2, 3, 16, 16))
"""
BERT = (
    "transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=9, {}**SMALL))"
)
VIT = "torchvision.models.VisionTransformer(16, 8, 1, 2, 8, 8)"
TIMM = "timm.models.VisionTransformer(16, 8, embed_dim=8, depth=1, num_heads=2)"
FIT = """
    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(5, 2)
        def forward(self, x):
            return self.head(x)
        def training_step(self, batch):
            return {}
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)
    trainer = lightning.Trainer(fast_dev_run=True, enable_model_summary=False)
    trainer.fit(Task(), DataLoader(load(torch.rand(2, 7)), 2))
"""


@pytest.fixture
def crash(tmp_path, monkeypatch):
    monkeypatch.setattr(explaining, "whole_program", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    program = tmp_path / "main.py"

    def run(text):
        """The finding, if there is one, and the answer to a request for a reproduction."""
        program.write_text(HEAD + textwrap.dedent(text))
        with pytest.raises(Exception) as raised:
            runpy.run_path(str(program), run_name="__main__")
        steps = probe.module("frames").steps_of(raised.tb)
        while steps[-1].frame.f_code.co_filename != str(program):
            steps.pop()
        taken = probe.module("stack").take(steps, raised.value, with_ranges=True)
        taken = json.loads(json.dumps(taken)) | {"selected": "", "innermost": True}
        sources, problems = RunningSources(Workspace([tmp_path])), []
        running = {"files": dict.fromkeys(sources.doubts(taken, None)["files"], True), "cells": {}}
        snapshot = sources.snapshot(taken, None, running, {})
        report = explaining.explain(snapshot, sources.workspace, lambda: False, problems)
        assert problems == []
        run.error, run.program = raised.value, program
        return report and report.findings[0], answer_for(snapshot)

    return run


def assert_reproduces(answer, error):
    assert "is None here" not in answer["script"]
    with pytest.raises(type(error)) as raised:
        exec(answer["script"], {})
    assert str(raised.value) == str(error)


FIXED = {
    "torchvision": (f"model = {VIT}\nmodel.heads = nn.Linear(5, 2)\nmodel(images)", "Linear(8, 2)"),
    "timm": (f"model = {TIMM}\nmodel.head = nn.Linear(5, 2)\nmodel(images)", "Linear(8, 2)"),
    "a dtype": (f"model = {VIT}\nbatch = load(images.double())\nmodel(batch)", "batch.float()"),
    "transformers": (
        f"model = {BERT.format('')}\nmodel.classifier = nn.Linear(5, 2)\nmodel(ids)",
        "Linear(8, 2)",
    ),
    "labels under an adapter": (
        f"model = {BERT.format('num_labels=2, ')}\n"
        "model = peft.get_peft_model(model, peft.LoraConfig(task_type='SEQ_CLS'))\n"
        "labels = load(torch.tensor([0, 3]))\nmodel(input_ids=ids, labels=labels)",
        "num_labels=4",
    ),
    "Lightning": (FIT.format("self(batch).sum()"), "Linear(7, 2)"),
}


@pytest.mark.parametrize(("text", "cured"), FIXED.values(), ids=FIXED)
def test_a_crash_in_a_library_model_is_fixed_and_reproduced(crash, text, cured):
    finding, answer = crash(text)
    assert_reproduces(answer, crash.error)
    texts = {crash.program: crash.program.read_text()}
    (fixed,) = apply_edits(texts, finding.fixes[0].edits).values()
    assert cured in fixed
    exec(fixed, {"__name__": "__main__"})


@pytest.mark.parametrize(
    "call",
    [
        "optimizer.param_groups[0]['weight_decay'] = None\noptimizer.step()",
        "torch.optim.lr_scheduler.StepLR(optimizer, 2, last_epoch=0)",
        "saved = {'state': {}, 'param_groups': []}\noptimizer.load_state_dict(saved)",
    ],
)
def test_an_optimizer_is_rebuilt(crash, call):
    made = "model = nn.Linear(2, 3)\noptimizer = torch.optim.SGD(model.parameters(), 0.1)\n"
    _, answer = crash(f"{made}model(torch.ones(2)).sum().backward()\n{call}")
    assert_reproduces(answer, crash.error)


DETECTION = "torchvision.models.detection"
WITH_HELPERS = {
    "a helper as an argument": (
        f"batch = {DETECTION}.image_list.ImageList(images, [(16, 16)] * 2)\n"
        f"{DETECTION}.anchor_utils.AnchorGenerator()(batch, [images, images])"
    ),
    "a helper that is called": "mix = timm.data.Mixup()\nmix(images[:1], ids[0, :1])",
    "a set of names": (
        "lora = peft.LoraConfig(target_modules=['absent'])\npeft.get_peft_model(nn.ReLU(), lora)"
    ),
    "a container with methods of its own": (
        "import torchmetrics\nscore = torchmetrics.Accuracy('binary')\n"
        "scores = torchmetrics.MetricCollection([score])\nscores.update(ids, ids[0])"
    ),
    "a setting from a tokenizer": (
        "config = transformers.GPT2Config(vocab_size=9, n_embd=8, n_layer=1, n_head=2)\n"
        "model, tokenizer = transformers.GPT2LMHeadModel(config), open(__file__)\n"
        "model.generate(ids, max_length=2, pad_token_id=tokenizer.tell())"
    ),
}


@pytest.mark.parametrize("text", WITH_HELPERS.values(), ids=WITH_HELPERS)
def test_what_a_library_needs_beside_its_layers_is_rebuilt(crash, text):
    assert_reproduces(crash(text)[1], crash.error)


def test_a_script_that_may_end_otherwise_says_so(crash):
    _, answer = crash("source = torch.Generator()\ntorch.from_numpy(source)")
    assert answer == {
        "refusal": "`source`, of type Generator, cannot be rebuilt from dummy values."
    }
    _, answer = crash(
        "loss = images.requires_grad_().exp().sum()\nloss.backward()\nloss.backward()"
    )
    assert "may not fail in the same way" in answer["script"]
    _, answer = crash("torch.distributions.Normal(0, -images[0, 0, 0] * load(1))")
    assert "may not fail in the same way" in answer["script"]
    assert "may not fail" not in crash("images @ images[0, 0, :3]")[1]["script"]


# The program, the code, words of the cause, and whether it can be reproduced.
CAUSES = {
    "a library's check": (f"load({TIMM})(images[..., :9])", "shape/refused", "width (9)", True),
    "a token": (
        f"model, ids = load({BERT.format('')}), ids * 20\nmodel(ids)",
        "library/vocabulary",
        "reaches 20",
        True,
    ),
    "no labels": (
        f"out = load({BERT.format('')})(ids)\nout.loss.backward()",
        "library/missing-output",
        "`out.loss` is None",
        True,
    ),
    "a part": (f"model = load({VIT})\nmodel.fc", "library/missing-part", "`heads`", True),
    "a key": (
        "batch = load(transformers.BatchEncoding({'input_ids': ids}))\nbatch['labels']",
        "library/missing-key",
        "it has `input_ids`",
        True,
    ),
    "text in a batch": (
        "transformers.BatchEncoding(load({'label': ['spam']}), tensor_type='pt')",
        "library/text-in-batch",
        "`label` holds text",
        False,
    ),
    "text for a number": (
        "torch.optim.Adam(nn.Linear(2, 2).parameters(), lr=load('1e-3'))",
        "data/config-type",
        "`lr` is the text '1e-3'",
        False,
    ),
    "a checkpoint": (
        "torch.save(nn.Linear(2, 3).state_dict(), 'a.pt')\n"
        "model = nn.Linear(2, 4)\nmodel.load_state_dict(load(torch.load('a.pt')))",
        "checkpoint/mismatch",
        "'weight' is [4, 2] in the model",
        True,
    ),
    "a batch": (
        "list(DataLoader(load([images, ids.float()]), 2))",
        "loader/uneven-samples",
        "differ in shape",
        True,
    ),
    "a step's result": (FIT.format("{}"), "library/step-result", "'loss' key", False),
    "another release": (
        "transformers.TrainingArguments(**load({'evaluation_strategy': 'no'}))",
        "library/not-in-release",
        "evaluation_strategy",
        False,
    ),
    "the program's check": ("assert images.ndim == 3", "shape/broken-claim", "[2, 3, 16", True),
}


@pytest.mark.parametrize(("text", "code", "words", "is_rebuilt"), CAUSES.values(), ids=CAUSES)
def test_the_cause(crash, text, code, words, is_rebuilt):
    finding, answer = crash(text)
    assert (finding.code, words in finding.message) == (code, True), finding.message
    if is_rebuilt:
        assert_reproduces(answer, crash.error)


@pytest.mark.parametrize(
    "text", ["len(images) / load(0)", "load([])[0]", "assert load(1) == 2", "open('absent')"]
)
def test_a_mistake_of_plain_python_gets_no_cause(crash, text):
    assert crash(text)[0] is None


def test_a_reproduction_writes_no_file_and_calls_no_none(crash):
    assert "files" in crash("torch.save(lambda: 0, 'best.pt')")[1]["refusal"]
    assert "`trainer`, of type Trainer" in crash(FIT.format("{}"))[1]["refusal"]


def test_a_reproduction_has_no_samples(crash):
    text = "rows = load(['my private note', 'b'])\ntokens = load(ids.cumsum(1) + 700)\n"
    script = crash(text + "tokens.view(len(rows), 3)")[1]["script"]
    assert "private" not in script and "701" not in script


def test_each_library_is_given_a_rule():
    assert {code for _, code, _ in refusals._PARTIES} <= all_rules().keys()
