"""Confine a role's processes, and carry out from outside what they may not do themselves."""
