"""What every folder needs: errors, limits, the clock and files."""
