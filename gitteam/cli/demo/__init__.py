"""`gitteam demo`: the whole story in a scratch repository, with scripted teammates."""
