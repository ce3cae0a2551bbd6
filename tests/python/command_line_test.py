"""Help, suggestions, completion in real shells, and the names of jobs."""

import html
import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import hone
import pytest
from custom import answer, refusal, run
from fleet import BIN

GEMM = "gemm m=4 n=5 k=6"
WITH_HONE = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "TERM": "dumb"}


@pytest.mark.parametrize("command", [[], ["tune"], ["db"], ["db", "merge"], ["help"]])
def test_help_shows_what_the_flag_does(command):
    shown = run("help", *command)
    assert (shown.returncode, shown.stdout) == (0, run(*command, "--help").stdout)
    # Only some releases of CLI11 put "Usage:" before this.
    usage = re.escape(f"{' '.join(['hone', *command])} [OPTIONS]")
    assert re.search(f"^(Usage: )?{usage}", shown.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tnue x", "there is no command 'tnue'; did you mean `hone tune`?"),
        ("--db tune wokers", "did you mean `hone workers`?"),
        ("merge a.db", "did you mean `hone db merge`?"),
        ("db chek", "did you mean `hone db check`?"),
        ("help exprot", "did you mean `hone export`?"),
        ("help tune gemm", "`hone tune` has no commands of its own"),
        ("frobnicate", "'frobnicate'; `hone --help` lists them"),
        ("tune x --trails=3", "`hone tune` has no option --trails; did you mean --trials?"),
        ("jobs --zzz", "`hone jobs --help` lists them"),
        ("best conv c=1 k=1 in=8 kernel=3", "did you mean 'filter'?"),
        ("completion csh", "not one of bash, zsh, fish"),
    ],
)
def test_a_slip_gets_a_suggestion(line, words):
    assert words in refusal(*line.split())


def test_a_join_string_in_the_place_of_a_command_is_not_repeated():
    assert "secret" not in refusal("hone://secret@host:1")


def completed_by_tab(shell, line):
    """Types the line and a tab into an interactive shell, and gives what it has become."""
    if shell == "bash":
        command, setup = ["bash", "--norc", "-i"], "source <(hone completion bash)"
    else:
        command = ["zsh", "-f", "-i"]
        setup = "autoload compinit; compinit -u -D; source <(hone completion zsh); bindkey -e"
    terminal, other_end = pty.openpty()
    streams = {"stdin": other_end, "stdout": other_end, "stderr": other_end}
    environment = WITH_HONE | {"HISTFILE": "history"}
    process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)

    def after(keys, pattern):
        os.write(terminal, keys.encode())
        shown = ""
        while not (found := re.search(pattern, shown)):
            assert select.select([terminal], [], [], 120)[0], shown
            shown += os.read(terminal, 4096).decode()
        return found

    try:
        after(f"{setup}; PS1=ready$((6 * 7))\n", "ready42")
        return after(f"{line}\t\x01echo $((6 * 7)): \n", r"42: (.*?)\r")[1]
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(other_end)


def completed_by_fish(line):
    script = "hone completion fish | source; complete -C $argv[1]"
    command = ["fish", "--no-config", "-c", script, line]
    environment = WITH_HONE | {"HOME": os.getcwd()}
    offered = subprocess.check_output(command, env=environment, text=True, timeout=120)
    (only,) = offered.splitlines()
    return line.rpartition(" ")[0] + " " + only.split("\t")[0]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
@pytest.mark.parametrize(
    ("line", "rest"),
    [
        ("hone tun", "e"),
        ("hone --db x.db db mer", "ge"),
        ("hone help token rev", "oke"),
        ("hone tune --stra", "tegy"),
        ("hone tune --strategy ex", "haustive"),
        ("hone tune --cache=co", "ld"),
        ("hone best --family wino", "grad"),
        ("hone tune conv c=3 fil", "ter="),
        ("hone tune atten", "tion"),
        ("hone compile mod", "el.onnx"),
        ("hone jobs --db=mod", "el.onnx"),
    ],
)
def test_a_shell_completes_commands_options_values_keys_and_files(shell, line, rest):
    if not shutil.which(shell):
        pytest.skip(f"there is no {shell}")
    Path("model.onnx").touch()
    done = completed_by_fish(line) if shell == "fish" else completed_by_tab(shell, line)
    assert done == line + rest


def test_a_job_is_named_after_its_input_unless_it_has_a_name():
    Path("lists").mkdir()
    for name in ["lists/größe.txt", os.fsdecode(b"lists/\xff\x1b.txt")]:
        Path(name).write_text(GEMM)
        answer("tune", name, "--trials", "1")
    answer("tune", *GEMM.split(), "lists/größe.txt", "--trials", "1")
    markup = "<b>'); DROP TABLE jobs; -- {}"
    hone.Client().tune(GEMM, trials=1, name=markup)
    names = [job["name"] for job in answer("jobs")["jobs"]]
    assert names == [markup, GEMM + " and 1 more", "??.txt", "größe.txt"]
    assert len({row.index(" done") for row in run("jobs").stdout.splitlines()[1:]}) == 1
    page = Path(answer("report")["report"]).read_text()
    assert markup not in page and f"Job 4: {markup}" in html.unescape(page)
    answer("db", "merge", "hone.db", "--db", "other.db")
    assert [job["name"] for job in answer("jobs", "--db", "other.db")["jobs"]] == names
    assert [best.workload for best in hone.Client().bests()] == [GEMM]


@pytest.mark.parametrize("name", ["", " ", "a\nb", "\x1b[2J", "\x9b2J", "x" * 201, "\udcff"])
def test_a_name_that_is_no_line_of_text_is_refused(name):
    assert "one line of UTF-8" in refusal("tune", GEMM, "--name", name)
    assert not Path("hone.db").exists()
