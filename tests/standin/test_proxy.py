"""The fault proxy does to a real client what other tests rely on."""

import sys

import pytest
import taosws

from tests.harness.process import CHECKOUT, Process
from tests.harness.proxy import INSERT
from tests.harness.tdengine import TDengine, error_code
from tests.harness.waiting import wait_for

ROW = "INSERT INTO a USING s TAGS (1) VALUES (4000000000000, 1)"
CLIENT = (
    "import sys; from tests.harness.tdengine import TDengine;"
    "TDengine(*sys.argv[1:4]).query(*sys.argv[4:])"
)


@pytest.fixture
def client(tdengine, database, proxy):
    database.create("VGROUPS 1")
    database.query("CREATE STABLE s (ts TIMESTAMP, v INT) TAGS (t INT)")
    return TDengine(proxy.url, tdengine.user, tdengine.password)


def insert_elsewhere(client, database):
    """Insert from another process, which leaves this one free to watch."""
    arguments = [client.url, client.user, client.password, ROW, database.name]
    return Process([sys.executable, "-c", CLIENT, *arguments], cwd=CHECKOUT)


def test_a_failed_statement_never_reaches_the_server(client, database, proxy):
    proxy.fail(INSERT, 0x0914, times=1)
    with pytest.raises(taosws.Error) as refusal:
        client.query(ROW, database.name)
    assert (error_code(refusal.value), database.count("s")) == (0x0914, 0)
    client.query(ROW, database.name)
    assert client.query("SELECT v FROM s", database.name) == [(1,)]
    assert proxy.statements(INSERT) == [ROW, ROW]


def test_a_held_statement_goes_on_when_released(client, database, proxy):
    with proxy.hold(INSERT) as hold, insert_elsewhere(client, database) as writer:
        hold.wait_for_hits()
        assert database.count("s") == 0
        hold.release()
        assert writer.wait() == 0
    assert database.count("s") == 1


def test_a_dropped_reply_leaves_the_row_stored_and_the_client_waiting(client, database, proxy):
    # Only once: after the cut, taosws may reconnect and send the statement again.
    with proxy.drop_reply(INSERT, times=1), insert_elsewhere(client, database) as writer:
        wait_for(lambda: database.count("s"), 1)
        assert writer.running
        assert proxy.connections == 1
        proxy.cut()
        wait_for(lambda: proxy.connections, 0)


def test_connections_are_refused_until_accepted(client, database, proxy):
    proxy.refuse()
    with pytest.raises(taosws.Error):
        client.query(ROW, database.name)
    proxy.accept()
    client.query(ROW, database.name)
    assert database.count("s") == 1
