"""Codex's hooks. Their events and replies have Claude Code's shape, so only what differs is here."""
