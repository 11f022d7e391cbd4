"""What people and agents are shown. Nothing here changes the team."""
