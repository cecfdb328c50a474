"""From a user's table to columns of floats, and back to a table like it."""
