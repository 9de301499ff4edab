"""The store of a run: its database, its login, its proxy, and the ways to take it down."""

import secrets
import shlex
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.chaos.stream import REFUSED_MARK
from tests.harness.proxy import StoreProxy
from tests.harness.tdengine import StandIn

_BAD_ROW = 0x0216


class Store(ExitStack):
    """Workers reach `server` through a proxy, as a user whose password a fault may change."""

    def __init__(self, server, control_command=None):
        super().__init__()
        self.server, self._command = server, control_command
        self._user = f"chaos_{secrets.token_hex(4)}"

    def __enter__(self):
        with ExitStack() as stack:
            self.database = stack.enter_context(self.server.database())
            self.database.create("WAL_LEVEL 2 WAL_FSYNC_PERIOD 0")
            self.proxy = stack.enter_context(StoreProxy(self.server.url, record=False))
            self.proxy.fail(REFUSED_MARK, _BAD_ROW)
            self.password_file = Path(
                stack.enter_context(tempfile.TemporaryDirectory()), "password"
            )
            self.password_file.write_text(self.set_password("CREATE"))
            stack.callback(self.server.query, f"DROP USER {self._user}")
            self.push(stack.pop_all())
        return self

    @property
    def settings(self):
        return {
            "TDENGINE_URL": self.proxy.url,
            "TDENGINE_DATABASE": self.database.name,
            "TDENGINE_USER": self._user,
            "TDENGINE_PASSWORD_FILE": self.password_file,
        }

    @property
    def controllable(self):
        return bool(self._command) or isinstance(self.server, StandIn)

    def set_password(self, verb="ALTER"):
        password = f"Pw-{secrets.token_hex(5)}"
        self.server.query(f"{verb} USER {self._user} PASS '{password}'")
        return password

    def control(self, action):
        """Do one of the actions that a control command takes, and return when it is done."""
        if isinstance(self.server, StandIn):
            {
                "kill-taosd": self.server.kill,
                "start-taosd": self.server.start,
                "freeze-taosd": lambda: self.server.process.signal(signal.SIGSTOP),
                "thaw-taosd": lambda: self.server.process.signal(signal.SIGCONT),
                # The stand-in is one process, so the proxy plays its adapter.
                "kill-adapter": self.proxy.refuse,
                "start-adapter": self.proxy.accept,
            }[action]()
        else:
            subprocess.run([*shlex.split(self._command), action], check=True)
            # taosAdapter now and then dies with the server, and a supervisor would start it.
            if action == "start-taosd":
                self.control("start-adapter")
