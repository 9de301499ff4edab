"""Child processes that keep their output and never outlive whoever started them."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.harness.waiting import DEADLINE_S, wait_until

CHECKOUT = Path(__file__).parents[2]
SETTING_PREFIXES = ("HISTORY_", "KAFKA_", "NSQ_", "TDENGINE_")


def clean_environment(**variables):
    """This process's environment less the product's settings, plus `variables` (None omits)."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(SETTING_PREFIXES)}
    return {k: str(v) for k, v in (inherited | variables).items() if v is not None}


class Process:
    """A running command, in a process group that also holds all that it starts."""

    def __init__(self, command, env=None, cwd=None):
        self.command = [str(part) for part in command]
        self._output = tempfile.TemporaryFile("ab+")  # noqa: SIM115 - read after the process ends
        # The group's leader kills the group when its input closes: even if this process is killed.
        self._guard = subprocess.Popen(
            ["sh", "-c", "trap '' HUP INT TERM; read -r _; kill -KILL 0"],
            stdin=subprocess.PIPE,
            process_group=0,
        )
        self._child = subprocess.Popen(
            self.command,
            env=clean_environment() if env is None else env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            process_group=self._guard.pid,
        )
        self.pid = self._child.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def running(self):
        return self._child.poll() is None

    @property
    def output(self):
        """Standard output and error so far."""
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def child_pids(self):
        return [child.pid for child in psutil.Process(self.pid).children(recursive=True)]

    def signal(self, number):
        """Signal the command alone, as a supervisor would."""
        self._child.send_signal(number)

    def signal_group(self, number):
        """Signal the command and its children, as a terminal does on Ctrl-C."""
        os.killpg(self._guard.pid, number)

    def wait(self, timeout=DEADLINE_S):
        """Wait for the command to end, and return its exit status."""
        return self._child.wait(timeout)

    def wait_until(self, condition, what, timeout=DEADLINE_S):
        """Poll `condition()`, but fail at once, with the output, if the command ends."""

        def holds():
            if not self.running:
                raise RuntimeError(
                    f"{self.command[0]} ended with status {self.wait()} while waiting for {what}:"
                    f"\n{self.output[-4000:]}"
                )
            return condition()

        return wait_until(holds, what, timeout)

    def stop(self, timeout=DEADLINE_S):
        """Send SIGTERM, wait, kill whatever is left, and return the exit status."""
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(timeout)
        return self.kill()

    def kill(self):
        """Kill the command and all that it started, and return the exit status."""
        # Until the guard is reaped, its id cannot pass to a stranger's group.
        if self._guard.returncode is None:
            self.signal_group(signal.SIGKILL)
            self._guard.communicate()
        self._child.kill()
        return self.wait()
