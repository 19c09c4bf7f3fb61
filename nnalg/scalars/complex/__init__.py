"""The number types and series that only complex networks need."""
