"""Decoding and writing, which run in processes of their own because taosws holds the GIL."""
