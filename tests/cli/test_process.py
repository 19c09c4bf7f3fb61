"""Exit statuses when the output fails, on Ctrl-C, and after a fault."""

import os
import pty
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NNALG = [sys.executable, "-m", "nnalg"]
PATIENCE = 120  # Seconds until a child that hangs fails its test.
RUN = {"cwd": ROOT, "capture_output": True, "timeout": PATIENCE}


def shell(line, **options):
    words = ["sh", "-c", f'"$0" -m nnalg {line}', sys.executable]
    return subprocess.run(words, **RUN, **options)


def with_command(body, redirection=""):
    """The whole program, with this Python code in place of a subcommand."""
    script = (
        "import os, signal, sys, nnalg.cli.command_line as line\n"
        "def interrupt(*_): signal.raise_signal(signal.SIGINT)\n"
        f"line.read_command_line = lambda words: lambda: exec({body!r}, globals())\n"
        "from nnalg.cli import main; main()"
    )
    words = ["sh", "-c", f'"$0" -c "$1" {redirection}', sys.executable, script]
    return subprocess.run(words, **RUN)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("verdict", "redirection", "status", "says_why"),
    [
        (0, ">/dev/full", 2, True),
        (1, ">/dev/full 2>&1", 2, False),
        (3, "2>/dev/full", 2, False),
        (1, ">&-", 2, True),
        (0, "2>&-", 2, False),
        (0, ">&- 2>&- <&-", 2, False),
        (3, "", 3, False),
    ],
)
def test_lost_output_is_no_verdict(verdict, redirection, status, says_why):
    done = with_command(f"print(1); print(2, file=sys.stderr); sys.exit({verdict})", redirection)
    assert done.returncode == status
    assert (b"Cannot write the output" in done.stderr) == says_why
    assert b"Traceback" not in done.stderr and b"2" not in done.stdout


def test_a_closed_stream_that_is_not_needed_does_no_harm():
    done = with_command("print('refuted'); sys.exit(1)", "2>&-")
    assert (done.returncode, done.stdout) == (1, b"refuted\n")


@pytest.mark.parametrize(("line", "status"), [("--help >&-", 2), ("--nothing 2>&-", 2)])
def test_help_and_usage_errors_without_their_stream(line, status):
    done = shell(line)
    assert done.returncode == status and b"Traceback" not in done.stderr


def test_help_into_a_broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*NNALG, "--help"], cwd=ROOT, stdout=writer, stderr=subprocess.PIPE, timeout=PATIENCE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_labels_are_written_in_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "a.nnx").write_text('print "ε ≤ 1/100"', encoding="utf-8")
    done = shell(f"run {tmp_path}/a.nnx", env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stdout.decode()) == (0, "ε ≤ 1/100\n")


@pytest.mark.parametrize("error", ["AssertionError", "EOFError", "ImportError"])
def test_a_fault_has_its_own_status(error):
    done = with_command(f"raise {error}")
    assert done.returncode == 70 and error.encode() in done.stderr


@pytest.mark.parametrize(
    "body",
    [
        "interrupt()",
        "try: interrupt()\nexcept KeyboardInterrupt: raise ImportError",
        "try: interrupt()\nexcept KeyboardInterrupt: sys.exit(3)",
        "class Dying: __del__ = interrupt\nDying(); print('proved')",
    ],
)
def test_an_interrupt_is_never_lost_or_taken_for_a_fault(body):
    done = with_command(body)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"Interrupted.\n")


@pytest.mark.parametrize(
    "start", ["runpy.run_module('nnalg')", "from nnalg.cli import main; main()"]
)
@pytest.mark.parametrize("module", ["nnalg.cli.process", "typer", "numpy"])
def test_an_interrupt_during_the_imports(start, module):
    script = (
        "import runpy, signal, sys\n"
        f"sys.addaudithook(lambda event, details: event == 'import' and details[0] == {module!r}"
        f" and signal.raise_signal(signal.SIGINT))\n{start}"
    )
    words = [sys.executable, "-c", script, "info", "Id()"]
    done = subprocess.run(words, **RUN)
    assert done.returncode == 130 and b"Traceback" not in done.stderr


def test_a_reader_that_stops_early_causes_no_traceback():
    words = [*NNALG, "eval", "Cpy(100000, 1)", "1"]
    with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_progress_on_a_terminal_and_a_clean_interrupt(tmp_path):
    (tmp_path / "a.nnx").write_text("a = sum(i^2 for i in 1..10^6)\n" * 100)
    screen, terminal = pty.openpty()
    words = [*NNALG, "run", tmp_path / "a.nnx"]
    child = subprocess.Popen(words, cwd=ROOT, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    shown, deadline = b"", time.monotonic() + PATIENCE

    def wait_for(text):
        nonlocal shown
        while text not in shown:
            left = deadline - time.monotonic()
            assert left > 0, shown[-200:]
            if select.select([screen], [], [], left)[0]:
                shown += os.read(screen, 4096)

    try:
        wait_for(b"Working: step")
        child.send_signal(signal.SIGINT)
        wait_for(b"Interrupted.")
        assert child.wait(PATIENCE) == 130
    finally:
        child.kill()
        child.wait()
        os.close(screen)
    assert b"Traceback" not in shown and b"\x1b[?25h" in shown  # The cursor is back.


def test_a_program_that_calls_the_entry_point_keeps_its_streams():
    code = """
import contextlib, io, sys
from nnalg.cli import main
sys.argv = ["nnalg", "info", "Tun(0)"]
for stream in (io.StringIO(), sys.stdout):
    with contextlib.redirect_stdout(stream):
        try:
            main()
        except SystemExit as stop:
            status = int(stop.code)
    print(status)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["2", "2"]
