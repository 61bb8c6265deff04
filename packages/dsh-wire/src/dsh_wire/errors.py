"""Turn a provider's error, in whatever shape, into a stable code and one line of text."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from dsh_llm import Failure, well_formed

_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-deepseek-request-id")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Matched against the whole error in lower case, with underscores as spaces.
_QUOTA = _any_of(
    r"insufficient (user )?(quota|balance|credits?|funds)",
    r"(quota|usage limits?|spend(ing)? limit|budget).{0,20}(exceeded|exhausted|reached)",
    r"(exceeded|reached) (your|the) .{0,30}(quota|usage limit|spend(ing)? limit)",
    r"balance .{0,20}(too low|depleted|insufficient|exhausted)",
    r"out of (credits?|budget)|billing hard limit|arrearage|余额不足|欠费",
)
# Gemini and xAI refuse a key with a 400.
_BAD_KEY = _any_of(r"api key (invalid|not valid|expired)", r"incorrect api key", r"pass a valid api key")
_PASSES_SOON = _any_of(r"per ?(minute|second)", r"\b[rt]pm\b")
_OVERFLOW = _any_of(
    r"context (length|window|size|limit).{0,20}(exceed|overflow)",
    r"(exceed|greater than|longer than|larger than).{0,40}context (length|window|size|limit)",
    r"max(imum)? (context|prompt) (length|window)",
    r"(prompt|input|messages?)( length)?( is| was| are)? too (long|large)",
    r"(prompt|input)( length| token count| tokens)?.{0,30} exceed(s|ed)? .{0,30}(max|limit|context)",
    r"too many (prompt|input) tokens|range of input length|reduce the length of the messages",
    r"exceeded (the )?model token limit|too large for model",
)
_FILTER = _any_of(
    r"content ?(filter|policy|management policy|exists risk)",
    r"data ?inspection ?failed|inappropriate content|敏感内容",
)
# For an error inside a 200, which has no status to go by.
_BY_WORDING = (
    (_any_of(r"rate.?limit|too many requests|resource exhausted|throttl"), "RATE_LIMIT"),
    (_any_of(r"authentication|invalid api key|unauthori[sz]ed|permission (error|denied)"), "AUTH"),
    (_any_of(r"invalid (request|argument|prompt|param)|not found error|model not found"), "INVALID_REQUEST"),
)
_NEEDS_OTHER_FLAGS = _any_of(r"requires --jinja")


def classify(error: object, status: int | None = None, headers: Mapping[str, str] | None = None) -> Failure:
    """`error` is a body's text or a parsed value. Leave `status` out for an error inside a stream."""
    if isinstance(error, str):
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
    text = error if isinstance(error, str) else json.dumps(error, ensure_ascii=False, default=str)
    words = text[:20_000].lower().replace("_", " ")
    headers = headers or {}
    return Failure(
        code=_code(words, status or _stated_status(error)),
        message=" ".join(well_formed(_message(error)).split()),
        status=status,
        retry_after_ms=_retry_after_ms(headers, words),
        request_id=next((headers[name] for name in _REQUEST_ID_HEADERS if name in headers), None),
        permanent=bool(_NEEDS_OTHER_FLAGS.search(words)),
    )


def _code(words: str, status: int | None) -> str:
    if status == 401 or (status == 400 and _BAD_KEY.search(words)):
        return "AUTH"
    if status == 402 or (_QUOTA.search(words) and not _PASSES_SOON.search(words)):
        return "QUOTA"
    if status == 429:
        return "RATE_LIMIT"
    if _OVERFLOW.search(words):
        return "CONTEXT_WINDOW_EXCEEDED"
    if _FILTER.search(words):
        return "CONTENT_FILTER"
    if status is None:
        return next((code for wording, code in _BY_WORDING if wording.search(words)), "SERVER")
    return {403: "AUTH", 408: "TIMEOUT"}.get(status, "SERVER" if status >= 500 else "INVALID_REQUEST")


def _innermost(error: Any) -> Any:
    while True:
        if isinstance(error, list) and error:
            error = error[0]
        elif isinstance(error, dict) and isinstance(error.get("error"), dict | list):
            error = error["error"]
        else:
            return error


def _stated_status(error: object) -> int | None:
    fields = _innermost(error)
    stated = (str(fields.get(key)) for key in ("code", "status", "status_code")) if isinstance(fields, dict) else ()
    return next((int(value) for value in stated if re.fullmatch(r"[45][0-9][0-9]", value)), None)


def _message(error: object) -> str:
    fields = _innermost(error)
    if isinstance(fields, str):
        return re.sub(r"<[^<>]*>", " ", fields) if fields.lstrip().startswith("<") else fields
    if not isinstance(fields, dict):
        return ""
    said = next(filter(None, map(fields.get, ("message", "error", "detail", "code", "type"))), fields)
    message = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
    # Gateways put the upstream provider's words here.
    upstream = isinstance(metadata := fields.get("metadata"), dict) and metadata.get("raw")
    return f"{message}: {upstream}" if upstream else message


def _retry_after_ms(headers: Mapping[str, str], words: str) -> int | None:
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        elif re.fullmatch(r"[\d.]+", value := headers.get("retry-after", "").strip()):
            seconds = float(value)
        elif value:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        elif stated := re.search(r'"retrydelay": "([\d.]+)s"', words):
            seconds = float(stated[1])
    return math.ceil(seconds * 1000) if 0 < seconds < 1e12 else None
