"""Hooks and settings, in and out."""
