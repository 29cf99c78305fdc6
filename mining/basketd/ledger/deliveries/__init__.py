"""Step 1: a delivery as a whole. Whether it has come before, and the till and store that its route gives it."""
