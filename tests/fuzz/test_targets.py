"""The fuzzer is run by hand. These keep its targets working, and show that they can fail."""

import pytest

from history_writer.stores import sql
from tests.fuzz.targets import SEEDS, renderer
from tests.standin.errors import Refusal


@pytest.mark.parametrize("target", SEEDS)
def test_every_seed_passes(target):
    assert SEEDS[target]
    for seed in SEEDS[target]:
        target(seed)


@pytest.mark.parametrize(
    ("escape", "text"),
    [
        (lambda text: text.replace("'", "\\'"), b"ends in \\"),
        (lambda text: text.replace("'", "\\'"), b"a\\nb"),
        (lambda text: text.replace("\\", "\\\\"), b"a','b"),
    ],
    ids=["an open literal", "changed text", "a second value"],
)
def test_a_renderer_that_escapes_too_little_is_caught(monkeypatch, escape, text):
    renderer(text)
    monkeypatch.setattr(sql, "escape", escape)
    with pytest.raises((AssertionError, Refusal, StopIteration)):
        renderer(text)
