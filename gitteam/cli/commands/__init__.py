"""One module per command: a docstring for the help, `GROUP`, `configure(parser)` and `run(args)`."""
