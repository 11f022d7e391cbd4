"""The one gate pipeline behind `done`, `land`, the merge guard and `check`."""
