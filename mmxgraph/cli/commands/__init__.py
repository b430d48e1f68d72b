"""One module per command group. Each command imports its renderer when it runs, so that `--help` needs no Rich."""
