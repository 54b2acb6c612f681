"""Safe writing, threads, progress and digests."""
