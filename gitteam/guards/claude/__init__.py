"""The adapter for Claude Code's hooks: it reads a payload, calls the checks in `guards`, and writes the reply."""
