"""Parameter types that cost few tokens."""

from typing import Annotated, TypeAlias, TypeVar

from pydantic.json_schema import SkipJsonSchema

T = TypeVar("T")

Omittable: TypeAlias = T | Annotated[None, SkipJsonSchema()]
"""Takes the `null` that some models send for what they leave out, without spelling that out in the schema."""
