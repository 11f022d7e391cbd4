"""Pull requests, CI output and templates."""
