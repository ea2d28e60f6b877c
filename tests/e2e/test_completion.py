"""Completion: what the command suggests, and what real shells make of it when Tab is pressed."""

import fcntl
import os
import pty
import re
import select
import subprocess
import termios

import pytest

from tests.harness.machine import wait_until
from tests.harness.paths import DIST, USERS_ENV


def suggested(machine, *typed):
    """The kind of answer, the kept text or the program's place, and the words."""
    kind, kept, *lines = machine.fleetprof("--complete", *typed).stdout.split("\n")[:-1]
    return kind, kept, [line.split("\t")[0] for line in lines]


def test_every_command_and_option_of_the_help_is_offered(machine):
    commands = re.findall(r"^  ([a-z]+)  ", machine.fleetprof("--help").stdout, re.MULTILINE)
    assert len(commands) > 15 and suggested(machine, "")[2] == suggested(machine, "help", "")[2] == commands
    for command in commands:
        options = re.findall(r"^  (--[a-z-]+)", machine.fleetprof(command, "--help").stdout, re.MULTILINE)
        assert suggested(machine, command, "--")[2] == ["--help", *options]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--v", ("words", "", ["--version"])),
        ("capture --json --js", ("words", "", [])),
        ("certs --name a --na", ("words", "", ["--name"])),
        ("capture --duration ", ("words", "", [])),
        ("capture --duration 2s lo", ("words", "", ["local"])),
        ("capture --logdir ", ("folders", "", [])),
        ("capture --tls-ca=c", ("files", "--tls-ca=", [])),
        ("capture @", ("files", "@", [])),
        ("capture --sources=cupti,cu", ("words", "--sources=cupti,", ["cuda"])),
        ("doctor --device ", ("words", "", ["cuda", "xpu"])),
        ("completion ", ("words", "", ["bash", "zsh", "fish"])),
        ("query ", ("files", "", [])),
        ("query logs ", ("words", "", [])),
        ("run --output logs --shapes py", ("program", "4", [])),
        ("run -- python --out", ("program", "2", [])),
        ("nonsense --", ("words", "", [])),
        ("capture --nonsense=", ("words", "", [])),
    ],
)
def test_suggestions(machine, line, expected):
    assert suggested(machine, *line.split(" ")) == expected


def test_an_unknown_shell_is_refused(machine):
    assert "bash, zsh or fish" in machine.fleetprof("completion", "csh", status=2).stderr


ZSH = "autoload -Uz compinit; compinit -uD; bindkey -e; "
SHELLS = {
    "bash": ("bash --norc", 'eval "$(fleetprof completion bash)"'),
    "bash with bash-completion": ("bash --norc", f". {USERS_ENV}/share/bash-completion/bash_completion"),
    "zsh": ("zsh -f", ZSH + 'eval "$(fleetprof completion zsh)"'),
    "zsh from fpath": ("zsh -f", f"fpath+=({DIST}/share/zsh/site-functions); " + ZSH),
    "fish": ("fish --no-config", "fleetprof completion fish | source"),
    "fish from its folders": ("fish", "true"),
}


class Terminal:
    """An interactive shell. Its `fleetprof` is the real one for completion, and otherwise notes its arguments."""

    def __init__(self, machine, shell, start_up):
        self.noted = machine.folder / "bin/noted"
        self.noted.parent.mkdir()
        stand_in = machine.folder / "bin/fleetprof"
        stand_in.write_text(f"""#!/bin/sh
            case $1 in --complete | completion) exec {DIST}/bin/fleetprof "$@" ;; esac
            printf '%s\\n' "$@" >{self.noted}.new && mv {self.noted}.new {self.noted}
        """)
        stand_in.chmod(0o755)
        env = {name: value for name, value in machine.env.items() if not name.startswith("XDG_")}
        env |= {"PATH": f"{stand_in.parent}:{USERS_ENV}/bin:/usr/bin:/bin", "HOME": str(machine.folder)}
        env |= {"TERM": "xterm", "XDG_DATA_DIRS": str(DIST / "share"), "INPUTRC": "/dev/null"}
        # Otherwise fish would start to read every manual page.
        (machine.folder / ".cache/fish/generated_completions").mkdir(parents=True)
        self.screen = b""
        self.master, slave = pty.openpty()
        self.process = subprocess.Popen(
            shell.split(),
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
            env=env,
            cwd=machine.folder,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.enter(f"{start_up}\rfleetprof ready")

    def enter(self, keys):
        """Types the keys and Return, and returns the arguments that the command then got."""

        def noted():
            while select.select([self.master], [], [], 0)[0]:
                output = os.read(self.master, 65536)
                self.screen += output
                # Fish waits for the terminal to say what it is.
                os.write(self.master, b"\x1b[?62c" * output.count(b"\x1b[0c"))
            return self.noted.exists()

        os.write(self.master, f"{keys}\r".encode())
        try:
            wait_until(noted, f"the shell to run {keys!r}")
        except AssertionError as error:
            raise AssertionError(self.screen[-2000:]) from error
        arguments = self.noted.read_text().splitlines()
        self.noted.unlink()
        return arguments

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(machine, shell):
    for name in ("old runs", "results"):
        (machine.folder / name).mkdir()
    for name in ("old.txt", "fleet.txt", "a$(touch ran).pem"):
        (machine.folder / name).touch()
    host = machine.serve_python("print('ready'); input()")
    terminal = Terminal(machine, *SHELLS[shell])
    cases = {
        "capt\t--dur\t2s": ["capture", "--duration", "2s"],
        "capture --logdir ol\t": ["capture", "--logdir", "old runs"],
        "capture --logdir old\\ r\t": ["capture", "--logdir", "old runs"],
        "capture --logdir=res\t": ["capture", "--logdir=results"],
        "capture --tls-ca a\t": ["capture", "--tls-ca", "a$(touch ran).pem"],
        "capture --sources torch,ann\t": ["capture", "--sources", "torch,annotations"],
        "capture --sources=nv\t": ["capture", "--sources=nvtx"],
        "capture pi\t": ["capture", f"pid:{host.pid}"],
        "capture pid:\t": ["capture", f"pid:{host.pid}"],
        "capture 127.0.0.1:2\t--js\t": ["capture", host.address, "--json"],
        "capture k8\tprod": ["capture", "k8s:prod"],
        "capture @fle\t": ["capture", "@fleet.txt"],
        "summary ~/fle\t": ["summary", str(machine.folder / "fleet.txt")],
        "capture --duration fle\t": ["capture", "--duration", "fle"],
        "run --listen=127.0.0.1:1 -- sha224s\t": ["run", "--listen=127.0.0.1:1", "--", "sha224sum"],
        "run -- cat fle\t": ["run", "--", "cat", "fleet.txt"],
    }
    try:
        got = {keys: [word.rstrip("/") for word in terminal.enter(f"fleetprof {keys}")] for keys in cases}
    finally:
        terminal.close()
    assert {keys: words for keys, words in got.items() if words != cases[keys]} == {}
    assert not (machine.folder / "ran").exists()
