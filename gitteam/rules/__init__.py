"""Pure rules: facts in, findings out. No git, clock or printing."""
