"""The built-in commands. Each imports the harness only when it runs, to keep `dsh --help` quick."""
