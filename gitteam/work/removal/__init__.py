"""Remove a teammate without losing its work."""
