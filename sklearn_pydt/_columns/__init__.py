"""A user's table, to the space where the tree lives and back."""
