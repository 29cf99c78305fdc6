"""What the cells of one column mean: dates, numbers, ids and blanks."""
