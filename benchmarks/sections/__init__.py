"""Each section takes the rig and returns its part of the results."""
