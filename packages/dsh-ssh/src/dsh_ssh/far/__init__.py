"""What runs on the host, with `dsh_workspace.posix` and the standard library of Python 3.8 alone."""
