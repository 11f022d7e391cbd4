"""What stops at a person, and what a person decides."""
