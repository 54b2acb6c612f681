"""`nbnn experiment`: run the comparison that a TOML config describes, locally or on SLURM, and tabulate it.

experiment.py calls the other modules in this order:

    config.py   reads the config into cases, one per cell of the table
    plan.py     turns the cases into a graph of tasks, each of which is one stage call
    tasks.py    runs the unfinished tasks locally, or slurm.py submits them to a cluster
    summary.py  gathers the results as JSON, which tables.py and plot.py present
"""
