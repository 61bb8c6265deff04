"""Run tasks in this process."""

import sys
from collections.abc import Sequence
from contextlib import suppress

import anyio
from cordis import Context
from dsh_llm import STREAM, Failure, Llm, LlmError

from ..agent import Agent
from ..agents import Agents, local_folder
from ..errors import AgentError
from ..hooks import WORKSPACE
from ..session.closing import close_turn
from ..session.service import Sessions
from ..session.session import Session
from ..tools.tool import Tool
from ..turn import Turn
from .pacing import Pacer
from .runner import Job, TaskRunner, is_over, logged_result
from .task import TaskError, TaskResult

_AGAIN = "Your answer was cut off. Give it again, whole, and do not mention this."
_CUT_OFF = Failure("ABORTED", "The task was interrupted.")
_STORE_CODES = ("STORE_FAILED", "STORE_FORMAT", "SESSION_BUSY")


class LocalRunner(TaskRunner):
    """Runs tasks in this process, and slows a route that answers 429."""

    inject = (Agents, Llm, Sessions)

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._pacer = Pacer(lambda: ctx[Llm].retry)
        _allow_open_files()

    async def locate(self, workspace: str) -> str:
        return await self.ctx.waterfall(WORKSPACE, local_folder, workspace)

    async def run(self, job: Job, tools: Sequence[Tool] = ()) -> TaskResult:
        session = self.ctx[Sessions].create(job.workspace, id=job.session_id)
        try:
            async with session.writing():
                return await self.go_on(job, session, tools)
        except AgentError as error:
            if error.code != "SESSION_BUSY":
                raise
            return logged_result(self.ctx, job, session, TaskError(error.code, str(error)))

    async def go_on(self, job: Job, session: Session, tools: Sequence[Tool] = ()) -> TaskResult:
        """`run`, for a caller that is already writing the job's session."""
        if session.transcript.in_turn:  # Its last writer died.
            _drop_partial_answer(session)
            close_turn(session, "interrupted")
        if not is_over(job, session):
            try:
                agent = await self.ctx[Agents].create(
                    job.model, session=session, workspace=job.workspace, tools=tools, **job.settings
                )
                async with agent:
                    agent.ctx.on(STREAM, self._pacer.stream)
                    await _play(agent, job)
            except (AgentError, LlmError) as error:
                if error.code in _STORE_CODES:
                    raise
                return logged_result(self.ctx, job, session, TaskError(error.code, str(error)))
        return logged_result(self.ctx, job, session)


async def _play(agent: Agent, job: Job) -> None:
    session, turns = agent.session, agent.session.transcript.turn
    turn = _begin(agent, job)
    try:
        await turn.ended.wait()
    except anyio.get_cancelled_exc_class():
        _drop_partial_answer(session)
        raise
    if turn.error is not None and (
        session.transcript.turn == turns or getattr(turn.error, "code", None) in _STORE_CODES
    ):
        raise turn.error


def _begin(agent: Agent, job: Job) -> Turn:
    state = agent.session.transcript
    if not state.prompts:
        return agent.followup(job.prompt)
    if state.messages[-1].role == "assistant":
        return agent.steer(_AGAIN, source="task-runner")
    return agent.resume()  # With the very request that was due, so that an interruption does not change the answer.


def _drop_partial_answer(session: Session) -> None:
    """A person would want to keep half an answer, but the result of a task must be a whole one."""
    session.seal()
    session._asking = False  # A task's cost leaves out the requests that are made again.
    if session.transcript.partial is not None:
        session.append("request/error", **session.position, failure=_CUT_OFF, usage=None)


def _allow_open_files() -> None:
    """Each task in flight has a socket, and the usual soft limit is 256 or 1,024 open files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 1 << 18)  # macOS takes no more.
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
