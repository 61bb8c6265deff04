"""Definitions, references and diagnostics from language servers."""
