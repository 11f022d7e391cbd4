"""The review on a forge: read each pull request, pass on what reviewers and checks say, and reply."""
