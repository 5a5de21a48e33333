"""Each section of the Markdown files in this folder is a program, and a test.

A comment states what is expected on its line; any other finding fails the test:

    x = ...  # shape: float32[batch, 10] cuda:0 grad     the hint starts so; `|` separates several
    x = ...  # shape: [8, 10]                            only the shape
    x = ...  # shape: unknown
    f(x)  # error: shape/layer-input "expects 16384"     also `warning:` and `info:`
    f(x)  # error: device/numpy  # fix: safe             of its first fix; also `unsafe` and `none`

A block headed `python` is main.py, and may use torch, nn and F without importing them.
`python name.py` is another file, and `python fixed` is main.py after every first fix. A block in
another language names its file (`yaml conf/train.yaml`). `python setup` runs first, to write more.

Real torch then checks the test itself. The program must run, or raise if an error is expected
(a warning may be either); every hint must admit the tensors of that run; and the fixed program
must run. Safe fixes alone must not change what a running program prints.
Words after `python` change this: `gpu` runs under the pretend GPU, `raises` says that a warning is
one that raises, and `static` is for a program that cannot run here.
"""

import re

import pytest

from support import forked
from support.documented import sections
from support.programs import analyse_files, fix_files
from support.score import admits
from tensorwise.base.source import Source
from tensorwise.check.analysis import analyze
from tensorwise.project.workspace import Workspace

FINDING = re.compile(r'# (error|warning|info): (\S+)(?: "(.*?)")?(?=$|  #)')
FIX = re.compile(r"# fix: (safe|unsafe|none)")
SHAPE = re.compile(r"# shape: (.*?)(?=$|  #)")


def expectations(section, pattern):
    for name, source in section.files.items():
        for number, line in enumerate(source.split("\n"), 1):
            for found in pattern.finditer(line):
                yield (name, number), found.groups()


def place(span, folder):
    return span.path.relative_to(folder).as_posix(), span.line


def check_findings(section, report, folder):
    expected = sorted(expectations(section, FINDING), key=lambda e: (e[0], e[1][:2]))
    findings = sorted(report.findings, key=lambda f: (place(f.span, folder), f.severity, f.code))
    actual = [(place(f.span, folder), f.severity.value, f.code) for f in findings]
    assert actual == [(where, *what[:2]) for where, what in expected], [f.message for f in findings]
    for finding, (_, (_, _, words)) in zip(findings, expected, strict=True):
        assert (words or "") in finding.message


def check_shapes(section, report, folder):
    for where, (claim,) in expectations(section, SHAPE):
        texts = [hint.text for hint in report.hints if place(hint.span, folder) == where]
        wanted = [] if claim == "unknown" else claim.split(" | ")
        matched = {
            next((want for want in wanted if _starts_with(text, want)), text) for text in texts
        }
        assert matched == set(wanted), f"{where}: {texts}"


def check_safety(section, report, folder):
    for where, (claim,) in expectations(section, FIX):
        firsts = [it.fixes[:1] for it in report.findings if place(it.span, folder) == where]
        kinds = {("safe" if it[0].safe else "unsafe") if it else "none" for it in firsts}
        assert kinds == {claim}, f"{where}: {firsts}"


def _starts_with(text, wanted):
    return (text[text.index("[") :] if wanted.startswith("[") else text).startswith(wanted)


def check_against_torch(section, report, folder):
    outcome = forked.run(folder, gpu="gpu" in section.flags, record=True)
    severities = {finding.severity.value for finding in report.findings}
    raises = "error" in severities or "raises" in section.flags
    assert (outcome.error is not None) == raises, outcome.error or "torch did not raise"
    for (name, line, variable), seen in outcome.tensors.items():
        claims = [
            h for h in report.hints if (*place(h.span, folder), h.name) == (name, line, variable)
        ]
        for shape, dtype, device in seen:
            assert not claims or any(
                admits({"shape": hint.shape, "dtype": hint.dtype}, shape, dtype)
                and hint.device in (None, device, device.partition(":")[0])
                for hint in claims
            ), f"{name}:{line} {variable} is really {dtype}{list(shape)} {device}, not {claims}"
    if any(fix.safe for finding in report.findings for fix in finding.fixes[:1]):
        check_safe_fixes(section, folder)


def check_safe_fixes(section, folder):
    worlds = {False, "gpu" in section.flags}
    before = {gpu: forked.run(folder, gpu) for gpu in worlds}
    fix_files(folder)
    for gpu, outcome in before.items():
        if outcome.error is None:
            assert forked.run(folder, gpu) == outcome


def check_fixes(section, report, folder):
    main = Source(folder / "main.py", section.files["main.py"])
    edits = {
        edit for finding in report.findings if finding.fixes for edit in finding.fixes[0].edits
    }
    text = main.text
    for edit in sorted(edits, key=lambda edit: edit.span, reverse=True):
        _, line, column, end_line, end_column = edit.span
        assert edit.span.path == main.path
        text = (
            text[: main.offset(line, column)]
            + edit.text
            + text[main.offset(end_line, end_column) :]
        )
    assert re.sub(r"  # (error|warning|info|shape|fix): .*", "", text) == section.fixed
    assert not analyse_files(folder, {**section.files, "main.py": text}).findings
    if "static" not in section.flags:
        assert forked.run(folder, gpu="gpu" in section.flags).error is None


@pytest.mark.parametrize("section", list(sections()), ids=lambda section: section.title)
def test_spec(section, tmp_path):
    assert "main.py" in section.files
    if section.setup is not None:
        forked.set_up(tmp_path, section.setup)
    report = analyse_files(tmp_path, section.files, verify=True)
    check_findings(section, report, tmp_path)
    check_shapes(section, report, tmp_path)
    check_safety(section, report, tmp_path)
    if any("is_available" in source for source in section.files.values()):
        # With no hints to give, some machines are left out.
        unhinted = analyze(tmp_path / "main.py", Workspace([tmp_path]), hints=False)
        check_findings(section, unhinted, tmp_path)
    if "static" not in section.flags:
        check_against_torch(section, report, tmp_path)
    if section.fixed is not None:
        check_fixes(section, report, tmp_path)
