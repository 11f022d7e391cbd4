"""The merge queue, from finished branches to the moved target."""
