"""NSQ as a source. docs/nsq.md says why the client is not pynsq."""
