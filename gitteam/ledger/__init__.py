"""The team's shared state, its events, and the record rendered from it."""
