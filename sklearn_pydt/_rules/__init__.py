"""Exact rules that every training row obeys: finding them, and keeping them in new cells."""
