"""Getting going: what to do with no model, and adding a key."""

from dsh_llm import Credentials, Llm

from ..api_keys import key_variable, store_key
from ..errors import CommandError
from .completer import Choices
from .screen import Screen


def ways_to_start(llm: Llm) -> str:
    keyed = [provider for provider, _ in keyed_providers(llm)]
    ways = [
        keyed and (f"/key {keyed[0]}", "Store an API key; Tab lists other providers"),
        ("/model", "List the models that need none, such as local ones"),
        "echo" in llm.providers and ("/model echo", "Look around: it only repeats what you say"),
    ]
    rows = (f"  {way[0]:16}{way[1]}" for way in ways if way)
    return "\n".join(["No model is chosen, and no provider has a key. To get going:", *rows])


def keyed_providers(llm: Llm) -> Choices:
    providers = sorted(llm.list_providers(), key=lambda provider: provider.id != "deepseek")
    return [(p.id, "Has a key" if p.has_key else p.key_env) for p in providers if p.key_env]


async def add_key(screen: Screen, llm: Llm, credentials: Credentials, provider: str) -> str:
    if len(provider.split()) != 1:
        raise CommandError("Name only the provider, as in /key deepseek. The key is asked for afterwards.")
    variable = key_variable(llm, provider)
    return store_key(credentials, variable, await screen.ask(list, f"Paste {variable}. Ctrl-C cancels.", secret=True))
