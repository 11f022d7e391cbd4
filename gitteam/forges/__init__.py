"""The forges that host pull requests and run CI."""
