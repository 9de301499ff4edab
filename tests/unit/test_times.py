from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from history_writer.decode.times import Time, rfc3339
from history_writer.decode.values import BadValueError
from tests.unit.planning import DAY_MS, NOW_MS, envelope, plan

MS = Time(1000, None)


@pytest.mark.parametrize(
    "spelling",
    [
        *(1799049600.25, 1799049600250, 1799049600250000, 1799049600250000000, 1799049600250.0),
        *("1799049600250", " 1799049600.25 ", "1.79904960025e12"),
        *("2027-01-04T08:00:00.25Z", "2027-01-04t08:00:00.250z", "2027-01-04 08:00:00,250 UTC"),
        *("2027-01-04T16:00:00.250+08:00", "2027-01-04T16:00:00.250+0800"),
        *("2027-01-04 16:00:00.25+08", "2027-01-04 16:00:00.25 +0800 CST"),
        *("2027/01/04 16:00:00.250 GMT+08:00", "20270104T080000.250Z"),
        *("2027-01-04T02:30:00.250999999-05:30", "2027-01-04T16:00:00.25+08:00[Asia/Shanghai]"),
    ],
)
def test_the_usual_spellings_give_one_instant(spelling):
    assert MS.convert(spelling) == NOW_MS + 250


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("2027-01-04 16:00:00", "HISTORY_TIMEZONE is unset"),
        ("20270104160000", "HISTORY_TIMEZONE is unset"),
        ("2027-01-04 16:00:00 CST", "RFC 3339"),
        ("2027-01-04", "RFC 3339"),
        ("04/01/2027 16:00:00", "RFC 3339"),
        ("2027-02-30T00:00:00Z", "no real time"),
        ("0001-01-01T00:00:00Z", "outside the years"),
        *((number, "no epoch time") for number in (0, -1, 20270104, 270104160000, 20270104160000)),
        ("270104160000", "no epoch time"),
        (float("inf"), "no epoch time"),
        *((value, "RFC 3339") for value in (True, [1], {"$date": 1}, "NaN")),
    ],
)
def test_what_could_be_misread_is_refused(value, complaint):
    with pytest.raises(BadValueError, match=complaint):
        MS.convert(value)


def test_a_zone_is_used_only_where_it_gives_one_answer():
    assert Time(1000, ZoneInfo("Asia/Shanghai")).convert("2027-01-04 16:00:00") == NOW_MS
    berlin = Time(1000, ZoneInfo("Europe/Berlin"))
    for repeated_or_skipped in ("2026-10-25 02:30:00", "2026-03-29 02:30:00"):
        with pytest.raises(BadValueError, match="clock change"):
            berlin.convert(repeated_or_skipped)


@given(st.integers(10**18, 4 * 10**18), st.sampled_from([10**3, 10**6, 10**9]))
def test_numbers_and_text_agree_at_every_precision(nanoseconds, ticks):
    time = Time(ticks, None)
    expected = nanoseconds * ticks // 10**9
    assert time.convert(nanoseconds) == time.convert(rfc3339(nanoseconds, 10**9)) == expected


@pytest.mark.parametrize(
    ("received_at", "broker_time", "event_time", "ts", "reasons"),
    [
        (NOW_MS, NOW_MS + 1, NOW_MS + 2, NOW_MS, []),
        (None, NOW_MS + 1, NOW_MS + 2, NOW_MS + 1, []),
        (None, -1, NOW_MS + 2, NOW_MS + 2, []),
        (NOW_MS - 4000 * DAY_MS, NOW_MS + 1, None, NOW_MS + 1, ["bad_time"]),
        (NOW_MS + 400 * DAY_MS, NOW_MS + 1, None, NOW_MS + 1, ["bad_time"]),
        ("soon", None, NOW_MS + 2, NOW_MS + 2, ["bad_time"]),
        (None, None, None, None, ["no_time"]),
        ("soon", 0, "2000-01-01T00:00:00Z", None, ["no_time"]),
    ],
)
def test_a_frame_has_the_first_plausible_time(received_at, broker_time, event_time, ts, reasons):
    message = envelope(received_at=received_at, event_time=event_time)
    planned = plan(message, broker_time=broker_time)
    assert [frame["ts"] for frame in planned.frames] == ([ts] if ts else [])
    assert planned.reasons == reasons


@pytest.mark.parametrize(
    ("broker_time", "ts"),
    [(NOW_MS - 5, NOW_MS - 5), *((bad, NOW_MS) for bad in (None, -1, 2**62))],
)
def test_a_dead_letter_always_has_a_time_that_can_be_stored(broker_time, ts):
    assert plan(b"x", broker_time=broker_time).letters[0]["ts"] == ts
