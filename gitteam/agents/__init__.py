"""Launch and supervise Claude Code or a role's command, and the judge."""
