import json

import pytest

from tests.harness.worker import run_command


class Store:
    """Runs commands against one store."""

    def __init__(self, arguments, settings):
        self._arguments, self._settings = arguments, settings

    def run(self, *arguments, lines=(), **settings):
        text = b"\n".join(x if isinstance(x, bytes) else json.dumps(x).encode() for x in lines)
        return run_command(*arguments, *self._arguments, input=text, **self._settings | settings)

    def json(self, *arguments, status=0, **options):
        result = self.run(*arguments, "--json", **options)
        assert result.returncode == status, result.stderr
        return [json.loads(line) for line in result.stdout.split("\n") if line]


@pytest.fixture
def in_tdengine(database):
    return Store([], database.settings)


@pytest.fixture
def in_sqlite(tmp_path):
    return Store(["--sqlite", tmp_path / "history.db"], {})


@pytest.fixture(params=["in_tdengine", "in_sqlite"])
def store(request):
    return request.getfixturevalue(request.param)
