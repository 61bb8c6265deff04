"""The providers that touch this machine."""
