"""The man page, and completion in each real shell, against what --help says."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import PATIENCE_S, execute, inferspy, need_program

BASH = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
_inferspy; printf '%s\\n' "${COMPREPLY[@]}" """

# zsh completes only in its line editor. This notes what each function offers to it.
ZSHRC = """
fpath=($ZDOTDIR $fpath); autoload -U compinit; compinit -u -D
compadd() {
    [[ ${@[1,(i)(-|--)]} == *-[OAD]\\ * ]] && { builtin compadd "$@"; return }
    local -a hits; builtin compadd -A hits "$@"
    print -rl -- $hits >>$ZDOTDIR/offers; builtin compadd "$@"
}
ask() { BUFFER=$LINE; CURSOR=$#BUFFER; zle complete-word; BUFFER=' exit'; zle accept-line }
zle -N zle-line-init ask
"""


@pytest.fixture(scope="module")
def options():
    """Each command's long options."""
    listing = inferspy("--help", check=True).stdout.partition("Examples:")[0]
    commands = re.findall(r"^  ([a-z]+) ", listing, re.M)
    assert {"run", "serve", "completion"} <= set(commands)
    pattern = re.compile(r"^  (?:-\w, |    )(--[a-z-]+)", re.M)
    return {name: set(pattern.findall(inferspy(name, "--help").stdout)) for name in commands}


def ask_zsh(folder, line):
    (folder / ".zshrc").write_text(ZSHRC)
    (folder / "offers").write_text("")
    outer, inner = pty.openpty()
    env = {**os.environ, "ZDOTDIR": str(folder), "LINE": line, "TERM": "xterm"}
    terminal = {"stdin": inner, "stdout": inner, "stderr": inner, "start_new_session": True}
    with subprocess.Popen([need_program("zsh"), "-d", "-i"], env=env, **terminal) as shell:
        os.close(inner)
        try:
            while select.select([outer], [], [], PATIENCE_S)[0] and os.read(outer, 65536):
                pass
        except OSError:
            pass  # the shell has closed its terminal
        finally:
            shell.kill()
            os.close(outer)
    return (folder / "offers").read_text().splitlines()


@pytest.fixture(params=["bash", "zsh", "fish"])
def offers(request, tmp_path, monkeypatch):
    """offers(line) gives what the shell would complete the line's last word to."""
    shell, script, here = request.param, tmp_path / "_inferspy", tmp_path / "here"
    script.write_text(inferspy("completion", shell, check=True).stdout)
    here.mkdir()
    (here / "app.ispy").touch()
    monkeypatch.chdir(here)
    monkeypatch.setenv("HOME", str(tmp_path))

    def complete(words):
        line = f"inferspy {words}"
        if shell == "zsh":
            return set(ask_zsh(tmp_path, line)) - {""}
        if shell == "bash":
            command = ["bash", "-c", BASH, "bash", script, *line.split(" ")]
        else:
            ask = "source $argv[1]; complete -C $argv[2]"
            command = [need_program("fish"), "--no-config", "-c", ask, script, line]
        result = execute(*command, check=True)
        assert not result.stderr
        return {offer.split("\t")[0] for offer in result.stdout.splitlines()} - {""}

    return complete


def test_shell_offers_commands_options_and_values(offers, options):
    assert offers("") == {*options, "help"}
    for command in ("run", "serve", "compare", "bench"):
        assert offers(f"{command} --") == options[command]
    assert offers("export app.ispy --format f") == {"flamegraph", "folded"}
    assert offers("completion ") == {"bash", "zsh", "fish"}
    assert offers("report a") == offers("run -o a") == {"app.ispy"}
    assert offers("report app.ispy --from a") == set()
    assert "uname" in offers("run --hz 5 -- unam")
    assert "--hz" not in offers("run -- true --h")


def test_unknown_shell_is_wrong_use():
    result = inferspy("completion", "csh")
    assert (result.returncode, result.stdout) == (2, "")
    assert "'csh'" in result.stderr and "bash|zsh|fish" in result.stderr


def test_man_page_has_each_option_under_its_command(options):
    source = inferspy("help", "--man", check=True).stdout
    page = execute(need_program("groff"), "-man", "-ww", "-Tascii", "-P-cbou", input=source)
    assert (page.returncode, page.stderr) == (0, "")
    sections = dict(re.findall(r"^   ([a-z]+)\n((?: {7}.*\n|\n)+)", page.stdout, re.M))
    assert set(sections) == set(options)
    for command, text in sections.items():
        assert options[command] - {"--help"} <= set(re.findall(r"--[a-z-]+", text))
