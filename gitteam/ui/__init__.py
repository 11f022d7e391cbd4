"""The page of `gitteam ui`: a view of `gitteam.api` in a browser, with no rule of its own."""
