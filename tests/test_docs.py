"""Every example in the README and the manual runs, and prints what the page shows.

The blocks of a page run in order, in one namespace and one folder that holds `examples/`.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from nnalg.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
# `.ci/run` covers the blocks that install the package and run the tests.
NOT_RUN = ("text", "sh")

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def command(capsys):
    def run(words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(words[1:])
        return stop.value.code or 0, "".join(capsys.readouterr())

    return run


def run_session(block, namespace, page):
    report = []
    test = doctest.DocTestParser().get_doctest(block, namespace, page.name, str(page), 0)
    doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
    namespace.update(test.globs)
    assert not report, "".join(report)


def run_console(block, command):
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, _, shown = entry.partition("\n")
        words = shlex.split(line, comments=True)
        if words[0] == "cat":  # The page shows a file that later commands read.
            Path(words[1]).write_text(shown, encoding="utf-8")
            continue
        assert words[0] == "nnalg"
        status, printed = command(words)
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"{line}\n{printed}"
        assert shown or status == 0


@pages
def test_examples(page, tmp_path, monkeypatch, command):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs" / "images").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(block, str(page), "exec"), namespace)
        elif language == "pycon":
            run_session(block, namespace, page)
        elif language == "console":
            run_console(block, command)
        elif language == "nnx":
            Path("block.nnx").write_text(block, encoding="utf-8")
            status, printed = command(["nnalg", "run", "block.nnx"])
            assert status == 0, printed
        else:
            assert language in NOT_RUN


@pages
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


def test_the_architecture_names_real_paths_and_every_folder():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = set(re.findall(r"`([\w.]+/[\w./]*)`", BLOCK.sub("", page)))
    missing = [p for p in paths if not ((ROOT / "nnalg" / p).exists() or (ROOT / p).exists())]
    assert missing == []
    assert {f"{file.parent.name}/" for file in ROOT.glob("nnalg/*/__init__.py")} <= paths
