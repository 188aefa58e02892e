from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

import pytest
import requests
from host_sdk import Delegation, HostError, Task, delegate_all, failed
from host_sdk.testing import FakeHost
from host_sdk.values import dumps_answer, load
from plugin import Answer, Verdict, run


def test_the_fake_host_answers_each_import():
    children = [Verdict(False), Verdict(True)]
    with FakeHost(
        settings={"question": "Why?"}, state={"runs": 4}, replies=["No", Verdict(True)], children=children
    ) as host:
        assert run(Task("", "Judge.")) == Answer("Why?", True, [False, True], 5, 0)
    assert host.state == {"runs": 5} and "does not fit" in host.prompts[1]
    with FakeHost(http={"GET https://example.com/": (404, {"n": 1})}):
        answer = requests.get("https://example.com/")
        assert (answer.status_code, answer.json()) == (404, {"n": 1})


def test_a_host_error_passes_through_a_context_manager():
    @contextmanager
    def step():
        yield

    with pytest.raises(HostError), step():
        raise failed("no")


def test_an_answer_that_its_type_refuses_loses_no_other():
    @dataclass
    class Day:
        on: date

    with FakeHost(children=[{"on": "soon"}, {"on": "2025-01-02"}]):
        refused, taken = delegate_all([Delegation("a", "")] * 2, Day)
    assert isinstance(refused, HostError) and taken == Day(date(2025, 1, 2))


@pytest.mark.parametrize(
    ("hint", "value", "loaded"),
    [(Literal["a", None], None, None), (Literal["auto", 1], 1, 1), (date | str, "soon", "soon"), (int, 3.0, 3)],
)
def test_a_value_that_fits_its_hint_is_taken(hint, value, loaded):
    assert repr(load(hint, value, "value")) == repr(loaded)


def test_a_time_in_an_answer_needs_its_zone():
    assert dumps_answer(datetime(2025, 1, 2, tzinfo=UTC)) == '"2025-01-02T00:00:00+00:00"'
    with pytest.raises(ValueError, match="no zone"):
        dumps_answer([datetime(2025, 1, 2)])
