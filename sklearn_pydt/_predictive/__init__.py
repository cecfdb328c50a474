"""The frozen predictive distribution, and the answers that it gives about new rows."""
