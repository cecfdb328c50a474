"""What the rows of a table stand for: weights, repeats, leaves and subjects."""
