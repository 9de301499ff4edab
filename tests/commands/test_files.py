import json
import time

import pytest

from history_writer.errors import UserError
from history_writer.sources import files
from tests.harness.worker import run_command

NOW = int(time.time())


def lines_of(path):
    blocks = [messages for messages, _ in files.read_lines(path, "t")]
    return [pair for block in blocks for pair in zip(block.positions, block.values, strict=True)]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_lines_keep_their_numbers_across_blocks(end, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 5)
    (tmp_path / "f").write_bytes(end.join([b"\xef\xbb\xbf", b"1234", b" ", b"123456789", b"x"]))
    assert lines_of(tmp_path / "f") == [(2, b"1234"), (4, b"123456789"), (5, b"x")]


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 2**20)
    (tmp_path / "f").write_bytes(b"{}\n" + b"x" * 2**22)
    with pytest.raises(UserError, match="line 2 is over"):
        lines_of(tmp_path / "f")


def test_a_file_saved_on_windows_is_the_same_frames(in_sqlite, tmp_path):
    lines = [json.dumps({"vehicle_id": "沪A1", "received_at": NOW + n}) for n in range(3)]
    (tmp_path / "clean").write_text("\n".join(lines))
    (tmp_path / "windows").write_text("\r\n\r\n".join(lines) + "\r\n", "utf-8-sig")
    assert in_sqlite.json("ingest", tmp_path / "clean", tmp_path / "windows")[0]["frames"] == 6
    assert len(in_sqlite.json("show", "--vehicle", "沪A1")) == 3

    (tmp_path / "wide").write_text("\n".join(lines), "utf-16")
    result = in_sqlite.run("ingest", tmp_path / "wide")
    assert (result.returncode, "must be UTF-8" in result.stderr) == (1, True)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("not a database, and long enough to be read as one" * 9)
    result = run_command("ingest", "--sqlite", tmp_path / "notes", input=b"{}")
    assert (result.returncode, "not a database" in result.stderr) == (1, True)
    assert (tmp_path / "notes").read_text().startswith("not a database, and")


def test_the_demo_stores_what_it_sends():
    result = run_command("demo", "--seconds", 1, "--json", HISTORY_FORMAT="emqx-jt808")
    assert result.returncode == 0, result.stderr
    tallies = json.loads(result.stdout)
    assert all(tally["stored"] == tally["expected"] > 0 for tally in tallies.values())
    assert tallies.keys() == {"raw_frames", "locations", "dead_letters"}
