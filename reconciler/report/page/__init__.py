"""The status page: one file, whose script draws the data that is in it, and asks a controller for more."""
