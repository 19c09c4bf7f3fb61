"""One module for each subcommand, under its name."""
