"""The commands, a module for each group of the help. Each parses, calls `gitteam.api` and renders the document."""
