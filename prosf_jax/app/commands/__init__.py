"""One module a command. Heavy imports wait until one runs, so that `--help` is instant."""
