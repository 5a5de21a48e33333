"""A replayed call must leave what a call that was run leaves."""

import pytest

from support.programs import PRELUDE, analyse
from tensorwise.engine.replay import recording
from tensorwise.engine.tensors import autograd

MODEL = """
class Block(nn.Module):
    def __init__(self, width, index):
        super().__init__()
        self.index, self.norm = index, nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.register_buffer("scale", torch.ones(width))

    def forward(self, x):
        hidden = self.up(self.norm(x)).relu()
        self.last = hidden.detach()
        return x + self.down(hidden) * self.scale

class Net(nn.Module):
    def __init__(self, depth=6):
        super().__init__()
        self.blocks = nn.ModuleList(Block(8, index) for index in range(depth))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x

net = Net()
"""
CALL = "y = net(torch.ones(2, 8))\n"
TRAINING = """
optimizer = torch.optim.SGD({})
for step in range(100):
    optimizer.zero_grad()
    loss = net(torch.ones(2, 8)).sum()
    {}
    loss.backward()
    optimizer.step()
"""
# The second loop gets a copy of what the first one computed.
TWO_HEADS = """
class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.left, self.right = [nn.Linear(8, 8) for _ in "abc"]

    def forward(self, x):
        hidden = self.trunk(x).tanh()
        shared = hidden.exp() * 2
        return self.left(shared).sum(), self.right(shared).sum(), hidden

heads, x = Heads(), torch.ones(2, 8)
for step in range(100):
    heads(x)[0].backward()
for step in range(100):
    a, b, hidden = heads(x)
    """
# Its dropout is in a block, which is replayed for the second model.
TWO_MODELS = """
class Dropping(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.dropout = nn.Linear(8, 8), nn.Dropout()

    def forward(self, x):
        return self.dropout(self.linear(x))

def build():
    return nn.Sequential(Dropping())

first, second, x = build(), build(), torch.ones(2, 8)
optimizer = torch.optim.SGD(second.parameters())
"""


def repeated(definitions, call, change):
    """The call is made alike three times, and again after the change."""
    loop = f"for turn in 'abcd':\n    if turn == 'd':\n        {change}\n    y = {call}\n"
    return f"{definitions}\n{loop}"


# Each with the codes that it earns.
PROGRAMS = {
    "a late block is narrower": (
        "net.blocks[4].down = nn.Linear(15, 8)\n" + CALL,
        ["shape/layer-input"],
    ),
    "a late block is of another dtype": ("net.blocks[4].up.double()\n" + CALL, ["dtype/mismatch"]),
    "a late block's buffer is elsewhere": (
        "net.blocks[5].scale = torch.ones(8, device='cuda')\n" + CALL,
        ["device/mismatch"],
    ),
    "what a late block stored": (CALL + "z = net.blocks[5].last\nw = net.blocks[5].index", []),
    "each block has layers of its own": (
        "net.blocks[5].up.half()\nw = net.blocks[4].up.weight\nv = net.blocks[5].up.weight",
        [],
    ),
    "only the last block is trained": (
        "net.blocks[:5].requires_grad_(False)"
        + TRAINING.format("net.blocks[5].parameters()", "pass"),
        [],
    ),
    "a late block's gradient is read": (
        CALL + "y.sum().backward()\ng = net.blocks[4].up.weight.grad * 2",
        [],
    ),
    "a late block's weight is changed before backward": (
        TRAINING.format(
            "net.parameters()", "with torch.no_grad(): net.blocks[4].up.weight.mul_(2)"
        ),
        ["autograd/in-place"],
    ),
    "a second backward": (
        CALL + "y.sum().backward()\ny.mean().backward()",
        ["autograd/second-backward"],
    ),
    "results share a graph, which is retained": (
        TWO_HEADS + "a.backward(retain_graph=True); b.backward()",
        [],
    ),
    "results share a graph, which is freed": (
        TWO_HEADS + "a.backward(); b.backward()",
        ["autograd/second-backward"],
    ),
    "one result is saved for another": (
        TWO_HEADS + "hidden /= 2; a.backward()",
        ["autograd/in-place"],
    ),
    "the second model's mode matters too": (
        TWO_MODELS
        + """
for step in range(100):
    optimizer.zero_grad()
    (first(x).detach() - second(x)).sum().backward()
    optimizer.step()
    first.eval(), second.eval()
    with torch.no_grad():
        print(first(x), second(x))
""",
        ["training/left-in-eval"],
    ),
    "a helper loads each model": (
        TWO_MODELS
        + """
def loaded():
    model = build()
    model.load_state_dict(torch.load("teacher.pt"))
    return model

teachers = [loaded() for _ in "abcd"]
teacher = teachers[3]
for step in range(100):
    optimizer.zero_grad()
    F.mse_loss(second(x), teacher(x)).backward()
    optimizer.step()
""",
        [],
    ),
    "a total is kept by the outer loop": (
        """
class Meter:
    total = 0
    def update(self, value):
        self.total = self.total + value
meter = Meter()
"""
        + TRAINING.format("net.parameters()", "for _ in 'abc': meter.update(loss)")
        + "print(meter.total)",
        ["memory/kept-graph"],
    ),
    "a rank is learnt after the blocks": (
        """
class Uncalled(Net):
    def __init__(self):
        super().__init__(6)

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        batch, length, width = x.shape
""",
        [],
    ),
    "a loop without tensors counts": (
        """
import glob, sys
files = glob.glob("*.txt")
count = len(files)
before = count
for line in sys.stdin:
    count += 1
torch.ones(count - before) @ torch.ones(3)
""",
        [],
    ),
    "sizes that a block names": (
        """
class Halves(nn.Module):
    def forward(self, x):
        rows, width = x.shape
        return x * 2
halves = Halves()
for turn in "abc":
    x = torch.ones(9, 8)[torch.rand(9) > 0.5]
    y = halves(x)
""",
        [],
    ),
    "a global": (repeated("n = 1\ndef f():\n    return torch.ones(n)", "f()", "n = 2"), []),
    "a global that the function may set": (
        repeated(
            "n = 1\ndef f(k):\n    global n\n    if k:\n        n = k\n    return torch.ones(n)",
            "f(0)",
            "n = 2",
        ),
        [],
    ),
    "an entry": (
        repeated(
            "c = {'a': [1]}\ndef f():\n    return torch.ones(c['a'])", "f()", "c['a'].append(2)"
        ),
        [],
    ),
    "a member of a class": (
        repeated("class C:\n    n = 1\ndef f():\n    return torch.ones(C.n)", "f()", "C.n = 2"),
        [],
    ),
    "a closure": (
        repeated(
            "n = 1\ndef of(k):\n    return lambda: torch.ones(k)\ndef f(g):\n    return g()",
            "f(of(n))",
            "n = 2",
        ),
        [],
    ),
    "an attribute that is only asked for": (
        repeated(
            "def f():\n    return torch.ones(2 if hasattr(net, 'k') else 1)", "f()", "net.k = 0"
        ),
        [],
    ),
    "one tensor given twice": (
        repeated(
            "a, b = [torch.ones(2) for _ in 'ab']\n"
            "def f(p, q):\n    return (p if p is q else p[None]) * 2",
            "f(a, b)",
            "b = a",
        ),
        [],
    ),
    "the default dtype": (
        repeated(
            "def f():\n    return torch.ones(1)", "f()", "torch.set_default_dtype(torch.half)"
        ),
        [],
    ),
    "a file that the program writes": (
        repeated(
            "torch.save(torch.ones(1), 'a.pt')\ndef f():\n    return torch.load('a.pt') * 2",
            "f()",
            "torch.save(torch.ones(2), 'a.pt')",
        ),
        [],
    ),
    "a mode that a helper sets": (
        """
net = nn.Sequential(nn.Linear(8, 8), nn.Dropout())
def evaluate():
    net.eval()
    with torch.no_grad():
        return net(torch.ones(2, 8)).sum()
optimizer = torch.optim.SGD(net.parameters())
for step in range(100):
    optimizer.zero_grad()
    net(torch.ones(2, 8)).sum().backward()
    optimizer.step()
    print(evaluate())
""",
        ["training/left-in-eval"],
    ),
    "each result is compared with its own input": (
        """
from torchvision.transforms import RandomHorizontalFlip
class Unpaired(torch.utils.data.Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, index):
        flip = RandomHorizontalFlip()
        return flip(torch.rand(3, 8, 8)), flip(torch.rand(3, 8, 8))
for a, b in torch.utils.data.DataLoader(Unpaired(), batch_size=2):
    a, b = [it * 2 for it in (a, b)]
    print((F.l1_loss(net(a), a) + F.l1_loss(net(b), b)).backward())
""",
        [],
    ),
    "a fix edits the size that the late block was given": (
        "a = 8\nb = 8\nblocks = [Block(n * 2, 0) for n in (a, a, a, b)]\n"
        "blocks[3].up(torch.ones(2, 10))",
        ["shape/layer-input"],
    ),
    "a result has the sizes of its own layer": (
        """
a = 6
b = 6
x = torch.ones(2, 8)
class Body(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = nn.Linear(8, width)
    def forward(self, x):
        return self.linear(x).exp()
bodies = [Body(n) for n in (a, a, b)]
ys = [body(x) for body in bodies]
head = nn.Linear(b - 1, 2)
head(ys[2])
""",
        ["shape/layer-input"],
    ),
    "a result is from its own line": (
        """
from torchvision.models import inception_v3
model, x = inception_v3(), torch.ones(2, 3, 299, 299)
for step in range(100):
    model(x)
    F.relu(model(x))
""",
        ["shape/tuple-as-tensor"],
    ),
    "a helper trims each list": (
        """
lists = [], [], []
def trim(items):
    if len(items) > 5:
        del items[0]
"""
        + TRAINING.format(
            "net.parameters()", "for it in lists: it.append(loss)\n    for it in lists: trim(it)"
        ),
        [],
    ),
    "a helper retains each gradient": (
        """
def retain(tensor):
    tensor.retain_grad()
weights = [torch.ones(3, requires_grad=True) * 2 for _ in "abc"]
for weight in weights:
    retain(weight)
torch.optim.SGD([weights[2]])
""",
        [],
    ),
    "a module normalises each batch's scores": (
        """
class Normaliser(nn.Module):
    def forward(self, scores):
        return scores.logsumexp(1).mean()
normaliser, head = Normaliser(), nn.Linear(8, 3)
for step in range(100):
    scores = head(torch.ones(2, 8))
    (F.nll_loss(scores, torch.tensor([0, 1])) + normaliser(scores)).backward()
""",
        [],
    ),
    "each call draws a flip of its own": (
        """
from torchvision.transforms import RandomHorizontalFlip
class Flipping(nn.Module):
    def forward(self, image):
        return RandomHorizontalFlip()(image) * 2
def flipped(image):
    return Flipping()(image)
class Unpaired(torch.utils.data.Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, index):
        a, b = [torch.rand(3, 8, 8) for _ in "ab"]
        return flipped(a), flipped(b)
for a, b in torch.utils.data.DataLoader(Unpaired(), batch_size=2):
    F.l1_loss(nn.Conv2d(3, 3, 1)(a), b).backward()
""",
        ["data/moved-apart"],
    ),
    "a global that is bound later": (
        repeated(
            "def f():\n    try:\n        return torch.ones(n)\n"
            "    except NameError:\n        return torch.ones(1)",
            "f()",
            "n = 2",
        ),
        [],
    ),
    **{
        f"a global that is read as {read}": (
            repeated(f"import sys\nn = 1\ndef f():\n    return torch.ones({read})", "f()", "n = 2"),
            [],
        )
        for read in (
            "globals()['n']",
            "eval('n')",
            "sys.modules[__name__].n",
            "[1 for n in 'a'][0] * n",
        )
    },
    "a setting that the function imports": (
        repeated(
            "import settings\ndef f():\n    from settings import n\n    return torch.ones(n)",
            "f()",
            "settings.n = 2",
        ),
        [],
    ),
    "a class within a class": (
        repeated(
            "class C:\n    class D:\n        n = 1\ndef f():\n    return torch.ones(C.D.n)",
            "f()",
            "C.D.n = 2",
        ),
        [],
    ),
    "what a generator was given": (
        repeated(
            "c = [1]\ndef batches(sizes):\n    while True:\n        yield torch.ones(sizes)\n"
            "stream = batches(c)\ndef f():\n    return next(stream) * 2",
            "f()",
            "c.append(2)",
        ),
        [],
    ),
    "the last head ends in a softmax": (
        """
def loss_of(scores):
    return F.cross_entropy(scores, labels)
def flat(scores):
    return scores.view(-1, 3)
labels, x = torch.tensor([0, 1]), nn.Linear(8, 3)(torch.ones(2, 8))
for end in [nn.ReLU(), nn.ReLU(), nn.ReLU(), nn.Softmax(1)]:
    loss_of(flat(end(x))).backward(retain_graph=True)
""",
        ["training/double-activation"],
    ),
    "only a later result is read by rows": (
        """
policy = nn.Sequential(nn.Linear(6, 3), nn.Softmax(dim=0))
states, moves = torch.ones(15, 6), torch.zeros(15, 1).long()
for episode in range(100):
    print(policy(states))
    taken = policy(states).gather(1, moves)
""",
        ["axis/across-batch"],
    ),
    "a model is warmed up and then trained": (
        """
class Tidy(nn.Linear):
    def forward(self, x):
        torch.cuda.empty_cache()
        return super().forward(x)
net, x = Tidy(8, 8), torch.ones(2, 8)
for _ in range(2):
    net(x)
"""
        + TRAINING.format("net.parameters()", "pass").replace("torch.ones(2, 8)", "x"),
        ["memory/empty-cache"],
    ),
    "a fix edits the size of a layer's subclass": (
        """
class Head(nn.Linear):
    def __init__(self, width):
        super().__init__(width, 2)
heads = [Head(4) for _ in "abc"]
heads[2](torch.ones(1, 5))
""",
        ["shape/layer-input"],
    ),
    "a helper edits each state dict": (
        """
def clamp(state):
    state["weight"].data.clamp_(-1, 1)
for turn in "abc":
    net = nn.Linear(8, 2)
    optimizer = torch.optim.SGD(net.parameters())
    for step in range(20):
        state = net.state_dict()
        optimizer.zero_grad()
        net(torch.ones(2, 8)).sum().backward()
        optimizer.step()
        clamp(state)
        net.load_state_dict(state)
""",
        [],
    ),
    "two paths give two hints": (
        repeated(
            "import random\n"
            "def f():\n    return torch.ones(2, 3) if random.random() < 0.5 else torch.ones(2, 5)",
            "f()",
            "pass",
        ),
        [],
    ),
}


def outcome(folder, source):
    report = analyse(folder, PRELUDE + MODEL + source, settings="n = 1")
    return report.findings, {(hint.span, hint.text) for hint in report.hints}


@pytest.mark.parametrize(("source", "codes"), PROGRAMS.values(), ids=PROGRAMS)
def test_replaying_every_call_changes_no_finding_or_hint(source, codes, tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "SURE_STEPS", 0)
    monkeypatch.setattr(recording, "TOKENS_PER_STEP", 10**6)
    monkeypatch.setattr(recording, "MIN_STEPS", 0)
    replayed = outcome(tmp_path, source)
    monkeypatch.setattr(recording, "MIN_STEPS", 10**9)
    assert replayed == outcome(tmp_path, source)
    assert [finding.code for finding in replayed[0]] == codes


def test_equal_blocks_are_run_only_a_few_times(tmp_path, monkeypatch):
    ops, record = [], autograd.record
    monkeypatch.setattr(autograd, "record", lambda *it: ops.append(it[1].name) or record(*it))

    def count(depth):
        ops.clear()
        outcome(tmp_path, f"net = Net({depth})" + TRAINING.format("net.parameters()", "pass"))
        return ops.count("linear")

    assert 0 < count(6) == count(60)
