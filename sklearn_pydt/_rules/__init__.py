"""Rules that all the training rows obey, or all but a few: finding them, and keeping them."""
