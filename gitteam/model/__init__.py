"""What the rest is about: tasks, their states, events, actors and rule ids. It does no input or output."""
