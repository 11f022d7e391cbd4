"""Spawn, declare, land and the like: one operation a file."""
