"""The `acp` bundle. It adds no row, but gives editors a profile, and so a patch file, of their own."""

from cordis.loader import Bundle

bundle = Bundle([], extends=["base"])
