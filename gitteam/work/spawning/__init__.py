"""Give a new teammate a task, a branch and a worktree."""
