"""The images that every provider takes."""

import re

MAX_IMAGE_BYTES = 3_750_000
"""The largest image that a tool may give a model: 5 MB in base64, the least that a provider takes."""

_IMAGE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a.{0,800}\0)|(?P<webp>RIFF.{4}WEBPVP8)",
    re.DOTALL,
)


def image_type(data: bytes) -> str | None:
    """The media type of an image that models take, from its first bytes."""
    return f"image/{image.lastgroup}" if (image := _IMAGE.match(data)) else None
