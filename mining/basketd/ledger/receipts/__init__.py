"""Step 2: `matching` finds the known receipt that each statement is about, and `sifting` says what it does to it."""
