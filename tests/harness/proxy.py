"""A proxy in front of TDengine that fails, holds or delays statements on a test's command.

It runs in a process of its own, because `taosws` holds the GIL for a whole call. Patterns are
regular expressions, searched for in the SQL. A login counts as the statement `LOGIN <user>`.
"""

import http.client
import json
import sys
from contextlib import closing

from tests.harness.ports import LOOPBACK, free_port, is_listening
from tests.harness.process import CHECKOUT, Process
from tests.harness.waiting import DEADLINE_S, wait_until

INSERT = "^INSERT"


class Fault:
    """A rule in force until `release`, or until the end of a `with`."""

    def __init__(self, proxy, **rule):
        self._call = proxy.call
        self._id = self._call("add_fault", **rule)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()

    @property
    def hits(self):
        return self._call("hits", fault_id=self._id)

    def wait_for_hits(self, count=1):
        wait_until(lambda: self.hits >= count, f"{count} statements to meet the fault")

    def change(self, **fields):
        """Change, say, the `seconds` or `per_row` of a delay."""
        self._call("change_fault", fault_id=self._id, **fields)

    def release(self):
        """End the fault. Statements that it holds go on to the server."""
        self._call("release", fault_id=self._id)


class StoreProxy:
    """Listens at `url`: `wss://` if given `Certificates`. Long runs should turn `record` off.

    Every fault takes `times` (only the next so many matches) and `longer_than` (only statements
    of more bytes). All the faults that match a statement apply, in the order they were added.
    """

    def __init__(self, upstream_url, certificates=None, record=True):
        self.port, self._control_port = free_port(), free_port()
        self.url = f"{'wss' if certificates else 'ws'}://{LOOPBACK}:{self.port}"
        arguments = [upstream_url, self.port, self._control_port]
        arguments += ["--certificate", certificates.server_bundle] if certificates else []
        arguments += ["--record"] if record else []
        command = [sys.executable, "-m", "tests.harness.proxy_server", *arguments]
        self.process = Process(command, cwd=CHECKOUT)
        self.process.wait_until(lambda: is_listening(self._control_port), "the proxy")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.process.kill()

    def statements(self, pattern=""):
        """The matching statements that clients have sent, in order of arrival."""
        return self.call("statements", pattern=pattern)

    def forget_statements(self):
        self.call("forget_statements")

    def fail(self, pattern, code, message="Refused by the test", **limits):
        """Answer with an error, and send the server nothing."""
        return Fault(self, kind="fail", pattern=pattern, code=code, message=message, **limits)

    def hold(self, pattern, **limits):
        return Fault(self, kind="hold", pattern=pattern, **limits)

    def delay(self, pattern, seconds=0, per_row=0, **limits):
        """Answer late, by `seconds` plus `per_row` seconds for each row written."""
        return Fault(
            self, kind="delay", pattern=pattern, seconds=seconds, per_row=per_row, **limits
        )

    def drop_reply(self, pattern, cut=False, **limits):
        """Let the server run the statement, then stay silent or `cut` the connection."""
        return Fault(self, kind="drop_reply", pattern=pattern, cut=cut, **limits)

    def cut(self):
        """Break every open connection."""
        self.call("cut")

    def refuse(self):
        """Stop listening and break every connection, as an adapter that dies does."""
        self.call("refuse")

    def accept(self):
        self.call("accept")

    @property
    def connections(self):
        """How many clients are connected."""
        return self.call("connections")

    def call(self, command, **arguments):
        connection = http.client.HTTPConnection(LOOPBACK, self._control_port, timeout=DEADLINE_S)
        with closing(connection):
            connection.request("POST", f"/{command}", json.dumps(arguments))
            response = connection.getresponse()
            if response.status != 200:
                raise RuntimeError(f"the proxy failed {command}:\n{self.process.output[-2000:]}")
            return json.load(response)
