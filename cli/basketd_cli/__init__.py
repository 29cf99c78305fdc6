"""The `basketd` command: `main` finds a subcommand in `commands/` or `views/`. The other modules serve them all."""
