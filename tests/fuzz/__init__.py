"""Fuzzing of the decoder and the SQL renderer."""
