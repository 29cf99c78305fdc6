"""A file for each command, or small family of them. `main.COMMANDS` says which is where."""
