"""The one way from what a user wrote to the statement that the provers decide."""
