"""Services that every layer uses: atomic file writing, output checks, threads, progress bars and digests."""
