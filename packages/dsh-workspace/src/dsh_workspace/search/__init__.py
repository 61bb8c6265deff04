"""Find files by name and lines by pattern: with ripgrep where the machine has it, else in Python."""
