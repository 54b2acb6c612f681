"""A config becomes stage calls, run here or on SLURM, and then a table."""
