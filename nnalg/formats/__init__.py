"""Networks in and out of files and other programs. `docs/formats.md` describes each format."""
