"""The places that rows are written to and read from."""
