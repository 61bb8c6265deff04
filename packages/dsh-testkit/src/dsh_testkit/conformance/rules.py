"""The names of the rules, and the failure that cites one."""

from collections.abc import Sequence
from enum import StrEnum


class Rule(StrEnum):
    """The first seven are those of `StreamChunk`, in its order."""

    ORDER = "rule 1 (order)"
    ARGUMENTS = "rule 2 (raw arguments)"
    INDEXES = "rule 3 (indexes)"
    FAILURES = "rule 4 (failures)"
    CANCELLATION = "rule 5 (cancellation)"
    UNSUPPORTED = "rule 6 (unsupported options)"
    REPLAY = "rule 7 (replay state)"
    CONTENT = "the content rule"
    CONNECTIONS = "the connections rule"
    METADATA = "the metadata rule"
    UNLOAD = "the unload rule"


class BrokenRuleError(AssertionError):
    """An adapter broke the contract."""

    def __init__(self, rule: Rule, problem: str, chunks: Sequence[object] = (), at: int = -1) -> None:
        lines = [f"The adapter broke {rule}: {problem}"]
        if chunks:
            at %= len(chunks)
            lines += [
                f"{'>' if index == at else ' '} chunk {index}: {chunks[index]!r:.300}"
                for index in range(max(at - 5, 0), at + 1)
            ]
        super().__init__("\n".join(lines))
        self.rule = rule


def require(kept: object, rule: Rule, problem: str, chunks: Sequence[object] = (), at: int = -1) -> None:
    __tracebackhide__ = True
    if not kept:
        raise BrokenRuleError(rule, problem, chunks, at)
