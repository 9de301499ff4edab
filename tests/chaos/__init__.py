"""Faults under load, judged by a ledger that shares no code with the product."""
