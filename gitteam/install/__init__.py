"""Install and remove gitteam's hooks and files in a repository."""
