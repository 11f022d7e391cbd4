"""What the Claude Code hooks and the git hooks do."""
