"""Real repositories, a scripted model and the real Claude Code CLI, for tests."""
