"""What makes a worktree ready for work, a teammate's or a scratch one for the gates."""
