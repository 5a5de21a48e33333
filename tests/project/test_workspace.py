import json
import sysconfig
import venv

from support.programs import PRELUDE, analyse_files
from tensorwise.check.analysis import analyze
from tensorwise.project.workspace import Workspace

MAKER = PRELUDE + "def make():\n    return torch.zeros({})\n"


def shapes(report):
    return {hint.name: hint.shape for hint in report.hints}


def test_an_unsaved_buffer_wins_until_it_is_closed(tmp_path):
    main, maker = tmp_path / "main.py", tmp_path / "maker.py"
    main.write_text("from maker import make\nx = make()\n")
    maker.write_text(MAKER.format(3))
    workspace = Workspace([tmp_path])
    with workspace.pretending({maker: MAKER.format(4)}):
        assert shapes(analyze(main, workspace)) == {"x": (4,)}
    assert shapes(analyze(main, workspace)) == {"x": (3,)}
    maker.write_text(MAKER.format(50))
    assert shapes(analyze(main, workspace)) == {"x": (50,)}


def test_each_script_imports_from_its_own_folder_first(tmp_path):
    files = {"maker.py": MAKER.format(1)}
    for name, size in (("a", 2), ("b", 3)):
        files[f"{name}/maker.py"] = MAKER.format(size)
        files[f"{name}/main.py"] = f"import maker\n{name} = maker.make()\n"
    report = analyse_files(tmp_path, files, entries=["a/main.py", "b/main.py"])
    assert shapes(report) == {"a": (2,), "b": (3,)}


def test_importers_are_the_scripts_at_the_top(tmp_path):
    files = {
        "train.py": "from zoo import build\n",
        "unrelated.py": "import blocks\n",
        "zoo/__init__.py": "from .nets import build\n",
        "zoo/nets.py": "from . import (\n    blocks,\n)\n",
        "zoo/blocks.py": "",
    }
    analyse_files(tmp_path, files, entries=[])
    assert Workspace([tmp_path]).importers(tmp_path / "zoo/blocks.py") == [tmp_path / "train.py"]


def test_an_editable_install_is_followed_and_never_run(tmp_path):
    environment, project, script = tmp_path / "env", tmp_path / "library", tmp_path / "work/main.py"
    venv.create(environment, symlinks=True)
    paths = sysconfig.get_paths(vars={"base": environment, "platbase": environment})
    packages, trace = type(tmp_path)(paths["purelib"]), tmp_path / "ran"
    files = {
        project / "src/mylib/__init__.py": f"open({str(trace)!r}, 'w')\nfrom .maker import make\n",
        project / "src/mylib/maker.py": MAKER.format(6),
        packages / "mylib.pth": str(project / "src"),
        packages / "mylib-1.dist-info/direct_url.json": json.dumps(
            {"url": project.as_uri(), "dir_info": {"editable": True}}
        ),
        packages / "ordinary.py": MAKER.format(7),
        script: "import ordinary\nfrom mylib import make\nx = make()\ny = ordinary.make()\n",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    workspace = Workspace([script.parent], python=environment / "bin" / "python")
    assert shapes(analyze(script, workspace)) == {"x": (6,)}
    assert not trace.exists()
