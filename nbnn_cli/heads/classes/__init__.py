"""Which class does a photo show? Optimal NBNN, and linear probes on a network's tokens."""
