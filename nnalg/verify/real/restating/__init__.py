"""Other ways to write a formula, which the compiler may build and a proof must then follow."""
