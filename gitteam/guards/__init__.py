"""Checks of what an agent is about to do, or has just done. The git hooks and each agent CLI's hooks call them."""
