"""A read that does not go through `outside` would let the cache give an outdated result."""

import ast
import io
import os
import random
import re
from pathlib import Path

import pytest

import tensorwise
import tensorwise_rules
from tensorwise.project import outside

SERVER = Path(tensorwise.__file__).parent
CHECKED = [
    *(SERVER / it for it in "syntax project model ops engine libraries check ide/overview".split()),
    Path(tensorwise_rules.__file__).parent,
]
READS = re.compile(
    r"""open | os\.(environ|getenv|listdir|scandir|walk|l?stat|access|readlink) | glob\.i?glob
    | os\.path\.(is(file|dir|link)|l?exists|realpath|expand\w+|get\w+|samefile)
    | (?!outside\.|.*inputs\.|self\.).*\.
      (read_text|read_bytes|exists|is_file|is_dir|iterdir|r?glob|stat)
    | time\.(time|monotonic|perf_counter|process_time|thread_time)""",
    re.VERBOSE,
)
HINT = re.compile(r"open\(|\bos\.|glob|\.read_|\.exists|\.is_(file|dir)|iterdir|\.stat\b|\btime\.")
EXEMPT = {"project/outside.py", "project/cache.py"}
# These only tell whether a memo in this process is out of date, or serve what is never kept.
HARMLESS = {
    ("project/installed.py", "os.environ"),
    ("project/importers.py", "os.path.isdir"),
    ("project/files.py", "os.stat"),
}


def test_analysis_reads_the_disk_and_the_environment_only_through_outside():
    found = set()
    for file in (it for folder in CHECKED for it in folder.rglob("*.py")):
        name, text = "/".join(file.parts[-2:]), file.read_text(encoding="utf-8")
        if name not in EXEMPT and HINT.search(text):
            nodes = list(ast.walk(ast.parse(text)))
            named = [it.func for it in nodes if isinstance(it, ast.Call)]
            named += (it for it in nodes if isinstance(it, ast.Attribute) and _is_of_os(it))
            found |= {(name, it) for it in map(ast.unparse, named) if READS.fullmatch(it)}
    assert found - HARMLESS == set()
    assert found


def _is_of_os(node):
    return getattr(getattr(node.value, "value", node.value), "id", None) == "os"


def rows(log):
    return [[*question, answer] for question, answer in log.items()]


def test_an_opened_file_reads_as_any_other_and_only_what_is_read_counts(tmp_path):
    chance = random.Random(1)
    data, path = chance.randbytes(400_000), tmp_path / "weights"
    path.write_bytes(data)
    with outside.opened(path) as file, io.BytesIO(data) as plain:
        for _ in range(100):
            count, offset = chance.choice([0, 1, 50_000]), chance.randrange(70_000)
            move = chance.choice([(offset, 0), (offset, 1), (-offset, 2)])
            assert (file.seek(*move), file.read(count)) == (plain.seek(*move), plain.read(count))

    with outside.watching() as log, outside.opened(path) as file:
        file.read(8), file.seek(-8, os.SEEK_END), file.read(8)
    for place, agrees in (200_000, True), (3, False), (len(data) - 1, False):
        path.write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        assert outside.Present().agrees(rows(log)) is agrees


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="has no named pipes")
def test_a_file_that_has_become_a_pipe_is_not_opened(tmp_path):
    (path := tmp_path / "a.py").touch()
    with outside.watching() as log:
        outside.read(path)
    path.unlink()
    os.mkfifo(path)
    assert not outside.Present().agrees(rows(log))
