"""What a teammate does between its spawn and its landing."""
