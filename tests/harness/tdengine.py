"""TDengine as tests see it: a real server or the stand-in, behind the same client."""

import os
import re
import shutil
import sys
import tempfile
import uuid
from pathlib import Path
from urllib.parse import quote, urlsplit

import taosws

from tests.harness.ports import LOOPBACK, free_port, is_listening
from tests.harness.process import CHECKOUT, Process
from tests.harness.waiting import DEADLINE_S


def error_code(error):
    """The server's code in a `taosws` error, or None."""
    found = re.search(r"\[(0x[0-9A-Fa-f]{4})\]", str(error))
    return found and int(found[1], 16)


class TDengine:
    """A server that is already running."""

    def __init__(self, url, user="root", password="taosdata"):
        self.url, self.user, self.password = url, user, password

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def __str__(self):
        return f"a real server, version {self.query('SELECT SERVER_VERSION()')[0][0]}"

    def connect(self, database=None):
        parts = urlsplit(self.url)
        # Given a login as keywords, taosws adds a second address of its own and tries that too.
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}"
        address = f"{parts.scheme}://{login}@{parts.netloc}/{database or ''}"
        return taosws.connect(f"{address}?conn_retries=0&read_timeout={DEADLINE_S}")

    def query(self, sql, database=None):
        """The rows of a statement, as tuples. A connection each time outlasts any restart."""
        connection = self.connect(database)
        try:
            result = connection.query(sql)
            return list(result) if result.field_count else []
        finally:
            connection.close()

    def database(self):
        return Database(self, f"test_{uuid.uuid4().hex[:12]}")


class StandIn(TDengine):
    """The stand-in's process. It keeps its port and rows from `start` to `close`, across kills."""

    def __init__(self, clock=None):
        self.port = free_port()
        super().__init__(f"ws://{LOOPBACK}:{self.port}")
        self.process = None
        self._directory = Path(tempfile.mkdtemp(prefix="history-standin-"))
        self._options = ["--clock", clock] if clock else []

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def __str__(self):
        return "the stand-in (set TDENGINE_URL for a real server)"

    def start(self):
        arguments = [self.port, self._directory / "rows.db", *self._options]
        self.process = Process([sys.executable, "-m", "tests.standin", *arguments], cwd=CHECKOUT)
        self.process.wait_until(lambda: is_listening(self.port), "the stand-in")
        return self

    def kill(self):
        self.process.kill()

    def close(self):
        self.kill()
        shutil.rmtree(self._directory, ignore_errors=True)


def chosen_server(environment=os.environ):
    """The server that `TDENGINE_URL` names, or else a stand-in. Use it in a `with`."""
    if not (url := environment.get("TDENGINE_URL")):
        return StandIn()
    user = environment.get("TDENGINE_USER", "root")
    return TDengine(url, user, environment.get("TDENGINE_PASSWORD", "taosdata"))


class Database:
    """A fresh name. The worker, or `create`, makes the database; leaving a `with` drops it."""

    def __init__(self, server, name):
        self.server, self.name = server, name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.drop()

    @property
    def settings(self):
        """The variables that point the product at this database."""
        return {
            "TDENGINE_URL": self.server.url,
            "TDENGINE_USER": self.server.user,
            "TDENGINE_PASSWORD": self.server.password,
            "TDENGINE_DATABASE": self.name,
        }

    def create(self, options=""):
        self.server.query(f"CREATE DATABASE {self.name} BUFFER 16 {options}")

    def drop(self):
        self.server.query(f"DROP DATABASE IF EXISTS {self.name}")

    def query(self, sql):
        return self.server.query(sql, self.name)

    def column(self, sql):
        return [row[0] for row in self.query(sql)]

    def count(self, table, where=None):
        return self.query(f"SELECT COUNT(*) FROM {table} WHERE {where or '1 = 1'}")[0][0]
