"""Messages, tool calls and approvals as rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from dsh_agent import Approval
from dsh_base import CallSummary, ResultSummary
from rich.text import Text

from .. import approvals
from ..attachments import attached_name
from ..safe_text import one_line
from .paint import diff_style, hang, labelled, text, wrap
from .plugin import Chat

_MARKS = {"done": "green", "failed": "red", "refused": "yellow", "interrupted": "yellow"}
_MESSAGE_LINES = 20
_MARKED_TODO = {"completed": ("☑ ", "dim"), "in_progress": ("▶ ", "bold")}


class Fold:
    """Cuts long text short, and remembers whether it did. With no settings, it cuts nothing."""

    def __init__(self, width: int, config: Chat.Config | None) -> None:
        self.width = width
        self.config = config
        self.folded = False

    def rows(self, content: str, most: int, indent: int, style: str | None = "", *, tail: bool = False) -> list[Text]:
        """A `style` of `None` colours a diff. With `tail`, the end is kept, where a command says how it went."""
        lines, width = content.rstrip("\n").split("\n"), self.width - indent
        hidden = len(lines) - most if self.config and len(lines) > most + 1 else 0
        rows: list[Text] = []
        for line in lines[hidden:] if tail else lines[: len(lines) - hidden]:
            if self.config and len(line) > width * 4:
                line, self.folded = f"{line[: width * 4]}…", True
            rows += wrap(text(line, diff_style(line) if style is None else style), width)
        if hidden:
            self.folded = True
            more = [Text(f"… {hidden:,} more lines (Ctrl-O)", "dim italic")]
            return more + rows if tail else rows + more
        return rows


def user_rows(message: Mapping[str, Any], fold: Fold) -> list[Text]:
    rows: list[Text] = []
    for block in message["content"]:
        name = attached_name(block["text"]) if block["type"] == "text" else block["media_type"]
        if name:
            rows += wrap(text(f"Attached {name}", "dim"), fold.width - 2)
        else:
            whole = Fold(fold.width, None) if len(block["text"]) < 2000 else fold
            rows += whole.rows(block["text"], _MESSAGE_LINES, 2, "bold")
    return hang(Text("> ", "bold blue"), rows)


def call_line(call: CallSummary, width: int) -> Text:
    line = Text.assemble(text(one_line(call.tool), "bold"), " ", text(one_line(call.subject or call.detail, width)))
    line.truncate(width, overflow="ellipsis")
    return line


def tool_rows(call: CallSummary, result: ResultSummary, fold: Fold, *, approved: str) -> list[Text]:
    """A diff that the user has just `approved` is not shown again."""
    config = fold.config or Chat.Config()
    label = Text.assemble(("● ", _MARKS[result.status]), text(one_line(call.tool, 40), "bold"), " ")
    said = " ".join(filter(None, [call.subject, call.detail and f"({call.detail})"]))
    rows = hang(label, fold.rows(said, config.output_lines, label.cell_len))
    if result.diff and result.status == "done":
        hunks = f"\n{result.diff}".partition("\n@@")[2]
        body = [Text(result.brief, "dim")]
        if hunks and result.diff != approved:
            body += fold.rows(f"@@{hunks}", config.diff_lines, 4, None)
    elif result.status in ("refused", "interrupted"):
        body = wrap(text(result.brief, "yellow"), fold.width - 4)
    elif call.kind in ("read", "search", "fetch") and result.status == "done" and fold.config:
        body, fold.folded = fold.rows(result.brief, 1, 4, "dim"), result.lines > 1
    else:
        style = "red" if result.status == "failed" and not result.exit_code else "dim"
        body = fold.rows(result.output or result.brief, config.output_lines, 4, style, tail=call.kind == "execute")
    return rows + hang(Text("  └ ", "dim"), body)


def todo_rows(todos: Sequence[Mapping[str, Any]], width: int) -> list[Text]:
    marks = (_MARKED_TODO.get(todo.get("status", ""), ("☐ ", "")) for todo in todos)
    done = sum(todo.get("status") == "completed" for todo in todos)
    return [Text.assemble(("● ", "green"), ("To do", "bold"), (f" {done} of {len(todos)} done", "dim"))] + [
        row
        for todo, (mark, style) in zip(todos, marks, strict=True)
        for row in labelled(f"  {mark}", str(todo.get("content", "")), width, style)
    ]


def approval_rows(approval: Approval, width: int, height: int) -> list[Text]:
    reason, *covers = approvals.heading(approval)
    rows = labelled("? ", reason, width, "bold yellow")
    rows += [row for line in covers for row in labelled("  ", line, width, "dim")]
    subject = [
        Text.assemble((gutter, "dim"), (row, diff_style(line) if approval.kind == "diff" else "bold"))
        for gutter, row, line in approvals.subject_rows(approval, width)
    ]
    warning = approvals.overflow(len(subject), height - 3)
    return rows + subject + (labelled("! ", warning, width, "bold red") if warning else [])
