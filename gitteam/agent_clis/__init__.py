"""The agent programs that a role can run."""
