"""Tool-call ids that another provider made, in the form that this one takes."""

import hashlib
import re
import string

_ALPHABET = string.ascii_letters + string.digits


def fit_call_id(call_id: str, pattern: re.Pattern[str], length: int) -> str:
    """The id itself if all of it matches `pattern`, else a hash of it in `length` letters and digits.

    It depends on the id alone, so a call and its result agree, and history is the same at every step.
    """
    if pattern.fullmatch(call_id):
        return call_id
    digest = hashlib.shake_128(call_id.encode("utf-8", "surrogatepass")).digest(length)
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest)
