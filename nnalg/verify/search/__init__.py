"""The drivers that the provers share."""
