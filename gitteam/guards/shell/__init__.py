"""Read a shell command: which programs it runs, where, and which files it visibly writes."""
