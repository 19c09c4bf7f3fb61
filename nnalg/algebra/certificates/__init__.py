"""What a network is compared with, how near it must be, and the record of a proved error."""
