"""What the Claude Code hooks do."""
