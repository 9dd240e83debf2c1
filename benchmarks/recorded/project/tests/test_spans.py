import pytest
import spans


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0s", 0), ("90s", 90), ("1h 30m", 5400), ("2d4h", 187200), ("1W", 604800)],
)
def test_parse(text, seconds):
    assert spans.parse(text) == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "empty"), ("soon", "cannot read"), ("3y", "unknown"), ("1m 1h", "order"), ("1h 1h", "repeated")],
)
def test_parse_names_the_fault(text, cause):
    with pytest.raises(spans.SpanError, match=cause):
        spans.parse(text)


def test_total():
    assert spans.total(["45m", "1h"]) == 6300
    assert spans.total([]) == 0
