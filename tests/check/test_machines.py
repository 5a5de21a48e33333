"""When no hints are wanted, a program is run only on the machines where it goes otherwise."""

import pytest

from support.programs import PRELUDE
from tensorwise.check.analysis import Analysis
from tensorwise.project.workspace import Workspace

ASKED = "cuda = torch.cuda.is_available()\n"
CHOSEN = ASKED + "device = torch.device('cuda' if cuda else 'cpu')\n"
OF_THREE = ASKED + "device = 'cuda' if cuda else 'mps' if torch.mps.is_available() else 'cpu'\n"
MISFIT = "torch.ones(2) + torch.ones(3)"
MOVED = CHOSEN + "x = torch.ones(2, 3)\ny = x.to(device)\n"
FLAGGED = """import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--fast", action="store_true")
args = parser.parse_args()
device = "cuda" if args.fast else "cpu"
"""


def checked(folder, source):
    (folder / "machine.py").write_text("import torch\nON_GPU = torch.cuda.is_available()\n")
    (folder / "sizes.py").write_text(f"import torch\nN = 3\n{ASKED}if cuda:\n    N = 2\n")
    path = folder / "main.py"
    path.write_text(PRELUDE + source + "\n")
    analysis = Analysis(path, Workspace([folder]), None, hints=False)
    return [it.message for it in analysis.finish(None).findings], len(analysis.worlds.runs)


@pytest.mark.parametrize(
    "source",
    [
        CHOSEN + "nn.Linear(2, 3).to(device)(torch.ones(4, 2, device=device))",
        CHOSEN + "print(f'GPU: {cuda}', cuda)\nx = torch.ones(2).to(device, non_blocking=cuda)",
        ASKED + "a, b = torch.ones(2), torch.ones(2)\nif cuda:\n    a, b = a.cuda(), b.cuda()",
        ASKED + "Floats = torch.cuda.FloatTensor if cuda else torch.Tensor\nx = Floats(2, 3)",
        ASKED + "if cuda:\n    peak = torch.cuda.max_memory_allocated() / 1e9\n    print(peak)",
        ASKED + "if cuda:\n    torch.backends.cudnn.benchmark = True\nelse:\n    print('slow')",
        OF_THREE
        + "if device == 'cuda':\n    torch.cuda.synchronize()\nx = torch.ones(2).to(device)",
        FLAGGED + "x = torch.ones(2).to(device)",
        MOVED + "if device.type == 'cuda':\n    print(torch.cuda.get_device_name(device.index))",
        CHOSEN + "x = torch.ones(2).add_(1).to(device)",
        "if torch.accelerator.is_available():\n"
        "    device = torch.accelerator.current_accelerator()\nelse:\n    device = 'cpu'",
    ],
)
def test_one_run_is_enough_where_the_machine_decides_only_the_place(tmp_path, source):
    assert checked(tmp_path, source) == ([], 1)


@pytest.mark.parametrize(
    "source",
    [
        ASKED + f"if not cuda:\n    {MISFIT}",
        ASKED + "torch.ones(2 if cuda else 3) + torch.ones(2)",
        ASKED + "size = 3\nif cuda:\n    size = 2\ntorch.ones(size) + torch.ones(2)",
        ASKED + "x = torch.ones(2, 2)\nif cuda:\n    x = x.cuda().half()\nx @ x.half()",
        ASKED + "x, y = torch.ones(2), torch.ones(3)\nif cuda:\n    y = x.cuda()\ny.view(2)",
        ASKED + f"def step(fast):\n    if not fast:\n        {MISFIT}\nstep(cuda)",
        ASKED + f"def step():\n    if cuda:\n        return\n    {MISFIT}\nstep()",
        ASKED + f"cuda or {MISFIT}",
        ASKED + "a, b = torch.ones(2), torch.ones(3)\nif not cuda:\n    print(a @ b)",
        ASKED + "def pick(mac):\n"
        "    return 'cuda' if cuda else 'mps' if mac and torch.mps.is_available() else 'cpu'\n"
        "torch.ones(2).to(pick(True)) + torch.ones(2).to(pick(False))",
        ASKED + f"if not cuda:\n    print({MISFIT})",
        f"def ask():\n    return torch.cuda.is_available()\nif not ask():\n    {MISFIT}",
        f"from machine import ON_GPU as fast\nif not fast:\n    {MISFIT}",
        f"from torch.cuda import is_available as ask\nif not ask():\n    {MISFIT}",
        CHOSEN + f"if device.type == 'cpu':\n    {MISFIT}",
        CHOSEN + f"if not str(device).startswith('cuda'):\n    {MISFIT}",
        CHOSEN + f"host = torch.device('cpu')\nif device == host:\n    {MISFIT}",
        CHOSEN + f"if not torch.ones(2, device=device).is_cuda:\n    {MISFIT}",
        CHOSEN + "torch.ones({'cuda': 2, 'cpu': 3}[device.type]) + torch.ones(2)",
        CHOSEN + "w = torch.ones(2, requires_grad=True).to(device)\nw.add_(1)",
        CHOSEN + "x = torch.ones(2)\ny = x.to(device)\nx.unsqueeze_(0)\ny.permute(0)",
        CHOSEN + "x = torch.ones(2, 2, device=device)\nwith torch.autocast('cuda'):\n"
        "    x @ x.half()",
        "from sizes import N\ntorch.ones(N) + torch.ones(2)",
        FLAGGED + "torch.ones(2 if args.fast else 3) + torch.ones(2)",
        "class Options: pass\nOptions.fast = torch.cuda.is_available()\n"
        f"if not getattr(Options, 'fast'):\n    {MISFIT}",
        ASKED + f"if cuda:\n    raise SystemExit\n{MISFIT}",
        CHOSEN + "torch.ones(dict(cuda=2, cpu=3)[device.type]) + torch.ones(2)",
        CHOSEN + "x = torch.ones(2, 4)[:, :3].to(device)\nx.view(-1)",
        MOVED + f"if y.get_device() < 0:\n    {MISFIT}",
        MOVED + f"if y.device.index is None:\n    {MISFIT}",
        MOVED + "y.requires_grad = True\nx.numpy()",
        MOVED + "y.data = torch.ones(5)\nx @ torch.ones(3)",
        MOVED + "import lib\nlib.log(y)\nz = torch.ones(2, 3)\nz += y\nz @ torch.ones(2)",
        CHOSEN + "def place(x):\n" + "    pass\n" * 9 + "    return x.to(device)\n"
        "for _ in 'abcd':\n    w = place(torch.ones(2, requires_grad=True))\nw.add_(1)",
        "import os\nif torch.cuda.is_available():\n    device = torch.device(os.environ['GPU'])\n"
        "else:\n    device = 'cpu'\n"
        "torch.ones(2, requires_grad=True).to(device) + torch.ones(3).to(device)",
        ASKED + "device = 'mps' if torch.mps.is_available() else 'cpu'\n"
        "torch.ones(2).to(device) + torch.ones(2)",
        OF_THREE + "torch.ones(2, dtype=torch.float64).to(device)",
        OF_THREE + "x = torch.ones(2)\nif cuda:\n    x = x.cuda()\nx + torch.ones(2).to(device)",
        OF_THREE + "other = 'cuda' if cuda else 'cpu'\n"
        "torch.ones(2).to(other) + torch.ones(2).to(device)",
    ],
)
def test_a_fault_of_another_machine_is_found(tmp_path, source):
    (message,), _ = checked(tmp_path, source)
    assert "without" in message or "Apple" in message
