"""The public tree, passes over its arrays, and its export."""
