"""Message bytes to frames and locations. Nothing here does I/O."""
