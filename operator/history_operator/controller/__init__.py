"""The operator's I/O: the API server, the Lease, the workers' endpoints, and the loop over them."""
