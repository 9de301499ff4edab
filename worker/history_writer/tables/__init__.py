"""The tables, as data, and how decoded frames become their rows. Nothing here does I/O."""
