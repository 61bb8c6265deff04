"""The schema of an answer, for a model that is not shown it otherwise."""

import json
from dataclasses import replace

from dsh_llm import GenerateOptions


def schema_in_words(options: GenerateOptions) -> GenerateOptions:
    """The request with its `output_schema` added to the system prompt."""
    schema = json.dumps(dict(options.output_schema or {}))
    rule = f"Answer with nothing but JSON that satisfies this JSON Schema:\n{schema}"
    return replace(options, system="\n\n".join(filter(None, [options.system, rule])))
