"""bubblewrap, the program that confines a load test on Linux."""

import shutil
import subprocess
import sys
from functools import cache

from packager.sandbox.child import Exit, end_of

# No network, no sight of other processes, no privilege, and no life after this process has ended.
ISOLATED = ("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "localhost")
CPU_FACTS = "/sys/devices/system/cpu"  # libraries read these to choose their code
KERNEL_FOLDERS = ("--proc", "/proc", "--dev", "/dev", "--ro-bind-try", CPU_FACTS, CPU_FACTS)
FIRST_SIGNAL_STATUS = 128  # it exits with this plus the signal that ended its child


@cache
def _refusal_of(program: str) -> str | None:
    command = [program, *ISOLATED, "--ro-bind", "/", "/", *KERNEL_FOLDERS, program, "--version"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return end_of(done.stderr) if done.returncode else None


def why_unavailable() -> str | None:
    """Sentences that say why this machine has no sandbox, and how to get one. None if it has one."""
    program = shutil.which("bwrap") if sys.platform == "linux" else None
    if program is None:
        return "A sandbox needs Linux with bubblewrap. Try `apt install bubblewrap`."
    if refusal := _refusal_of(program):
        return (
            f"bubblewrap cannot make a sandbox here ({refusal}). Allow user namespaces. From Ubuntu 24.04 on, AppArmor "
            "forbids them until you run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
        )
    return None


def command() -> list[str]:
    """Returns the start of a command line, to which the mounts must be added."""
    return [str(shutil.which("bwrap")), *ISOLATED]


def exit_of_child(ending: Exit) -> Exit:
    """Gives a signal a negative status, as if the child had been started without bubblewrap."""
    status = ending.status or 0
    return ending._replace(status=FIRST_SIGNAL_STATUS - status) if status > FIRST_SIGNAL_STATUS else ending
