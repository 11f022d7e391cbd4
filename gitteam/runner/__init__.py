"""`run` and the judge: launch agents, and take each task through work, gates and review."""
