"""Put approvals and the model's questions to the editor."""

from typing import Any

from acp import Client, RequestError, schema
from dsh_agent import APPROVAL, QUESTION, Agent, Approval, Decision, Question

from .content import diffs, escaped, fenced, shown
from .thread import Thread


class Asker:
    """An editor that fails to answer counts as nobody to ask, so the answer is no."""

    def __init__(self, thread: Thread, client: Client, *, has_forms: bool) -> None:
        self._thread, self._client = thread, client
        thread.agent.ctx.on(APPROVAL, self._approve)
        if has_forms:
            thread.agent.ctx.on(QUESTION, self._ask)

    async def _approve(self, agent: Agent, asked: Approval) -> Decision | None:
        thread, call = self._thread, self._thread.view.calls.get((agent.session.id, asked.call_id))
        content: list[Any] = [shown(escaped(asked.reason))]
        if asked.kind == "diff" and call and call.path:
            content += diffs(asked.subject, call.path)
        else:
            content.append(shown(fenced(asked.subject)))
        # Not every approval is a call's: starting a project's MCP server is not.
        start = call.start if call else schema.ToolCallStart(tool_call_id=asked.id, title=escaped(asked.reason))
        if call is None:
            thread.outbox.put(start)
        subject = schema.ToolCallUpdate(
            tool_call_id=start.tool_call_id, title=start.title, kind=start.kind, status="pending", content=content
        )
        options = [
            schema.PermissionOption(option_id="once", name="Allow", kind="allow_once"),
            schema.PermissionOption(
                option_id="session", name=f"Allow in this session: {asked.key}", kind="allow_always"
            ),
            schema.PermissionOption(option_id="refused", name="Refuse", kind="reject_once"),
        ]
        decision = None
        try:
            await thread.outbox.sent()
            answer = await self._client.request_permission(session_id=thread.id, tool_call=subject, options=options)
            chosen = answer.outcome.option_id if isinstance(answer.outcome, schema.AllowedOutcome) else None
            decision = Decision("once" if chosen == "once" else "session" if chosen == "session" else "refused")
        except (RequestError, ConnectionError, ValueError):
            pass
        finally:
            allowed = decision is not None and decision.outcome != "refused"
            status: schema.ToolCallStatus = "failed" if not allowed else "in_progress" if call else "completed"
            if allowed or call is None:
                thread.outbox.put(schema.ToolCallProgress(tool_call_id=start.tool_call_id, status=status))
        return decision

    async def _ask(self, agent: Agent, asked: Question) -> str | None:
        hint = f"For example: {'; '.join(asked.options)}" if asked.options else None
        field = schema.ElicitationStringPropertySchema(title="Answer", description=hint)
        form = schema.ElicitationSchema(properties={"answer": field}, required=["answer"])
        mode = schema.ElicitationFormSessionMode(session_id=self._thread.id, requested_schema=form)
        try:
            await self._thread.outbox.sent()
            reply = await self._client.create_elicitation(message=asked.text, mode=mode)
        except (RequestError, ConnectionError, ValueError):
            return None
        answer = (reply.content or {}).get("answer") if isinstance(reply, schema.AcceptElicitationResponse) else None
        return None if answer is None else str(answer)
