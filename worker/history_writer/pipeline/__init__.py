"""Deliveries in, batches to the writers, acknowledgements back."""
