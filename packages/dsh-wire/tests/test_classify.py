import time
from email.utils import formatdate

import pytest
from dsh_wire import classify


@pytest.mark.parametrize(
    ("status", "error", "code"),
    [
        (401, "insufficient quota", "AUTH"),
        (400, "API key not valid. Please pass a valid API key.", "AUTH"),
        (400, '{"code": "invalid-argument", "error": "Incorrect API key provided."}', "AUTH"),
        (403, "Not in your region", "AUTH"),
        (403, "Out of credits", "QUOTA"),
        (408, "", "TIMEOUT"),
        (413, "<html>Too large</html>", "INVALID_REQUEST"),
        (429, "Quota exceeded for requests per minute", "RATE_LIMIT"),
        (429, "The input is too large for your tier", "RATE_LIMIT"),
        (400, '{"error": {"code": "context_length_exceeded"}}', "CONTEXT_WINDOW_EXCEEDED"),
        (400, "max_tokens must be at most 8192", "INVALID_REQUEST"),
        (529, "Overloaded", "SERVER"),
        (None, {"type": "rate_limit_error"}, "RATE_LIMIT"),
        (None, {"code": "401"}, "AUTH"),
        (None, {"type": "invalid_request_error"}, "INVALID_REQUEST"),
        (None, [], "SERVER"),
        (500, "[" * 100_000, "SERVER"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_gets_a_stable_code(status, error, code):
    assert classify(error, status).code == code


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"retry-after": "1.5"}, 1500),
        ({"retry-after-ms": "250", "retry-after": "1"}, 250),
        *(({"retry-after": value}, None) for value in ("0", "-3", "soon", "nan", "1.2.3", "9" * 400, formatdate(0))),
    ],
)
def test_only_a_positive_retry_after_counts(headers, expected):
    assert classify("", 429, headers).retry_after_ms == expected


def test_retry_after_can_be_a_date():
    headers = {"retry-after": formatdate(time.time() + 100, usegmt=True)}
    assert classify("", 429, headers).retry_after_ms == pytest.approx(100_000, abs=10_000)
