"""One turn on the standard streams, for `dsh run`."""
