"""The places that messages come from."""
