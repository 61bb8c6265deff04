"""The class that an adapter's tests inherit."""

from typing import get_args

import pytest
from cordis import explain
from dsh_llm import LlmError, ModelInfo, Option, ProviderInfo

from .lifetime import LifetimeTests
from .requests import RequestTests
from .rig import Rig
from .rules import BrokenRuleError, Rule, require
from .streams import StreamTests


@pytest.mark.usefixtures("dsh_home")
class Conformance(StreamTests, RequestTests, LifetimeTests):
    """Subclass it as `TestSomething`: set `model`, give `plugin` or `adapter`, and add sample responses."""

    def test_metadata_is_sound(self) -> None:
        async def check(rig: Rig) -> None:
            adapter, route = rig.spy.adapter, rig.route
            unknown = set(adapter.supports) - set(get_args(Option))
            require(not unknown, Rule.METADATA, f"`supports` has {unknown}; the options are {get_args(Option)}.")
            try:
                asked = len(rig.provider.requests)
                info = adapter.describe(route)
                named = isinstance(info, ProviderInfo) and info.id == route
                require(named, Rule.METADATA, f"`describe({route!r})` gave {info!r}.")
                require(len(rig.provider.requests) == asked, Rule.METADATA, "`describe` made a request.")
                listed = await adapter.list_models(route)
                typed = all(isinstance(model, ModelInfo) and model.id for model in listed)
                require(typed, Rule.METADATA, f"`list_models` must give ModelInfo objects with ids, not {listed!r}.")
                ids = [model.id for model in listed]
                require(len(set(ids)) == len(ids), Rule.METADATA, f"`list_models` repeats an id: {ids}.")
                for model in filter(None, [rig.model, info.default_model, *ids]):
                    await rig.llm.resolve_model(route, model)
            except BrokenRuleError:
                raise
            except Exception as error:
                raise BrokenRuleError(Rule.METADATA, f"asking for it raised {explain(error)}") from error
            try:
                await rig.llm.resolve_model(route, "not-listed/v9:latest")
            except LlmError as error:
                # The provider may know better; the list alone may not.
                from_provider = error.code == "UNKNOWN_MODEL" or error.status is not None
                require(from_provider, Rule.METADATA, f"a model that is not listed must still resolve: {error}")

        self._run(check)
