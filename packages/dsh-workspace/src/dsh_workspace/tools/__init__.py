"""The tools that a model sees. They reach a machine only through the seams."""
