"""Step 2: `matching` finds the known receipt that each statement is about, and `sifting` says what it does to it.

The verdicts are in `verdicts`. The other files hold the rules that `sifting.sift` applies, in the order that it shows.
"""
