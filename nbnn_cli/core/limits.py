"""How much work nbnn takes on. Past these it refuses at once, with the way out. docs/limits.md lists them."""

MAX_PIXELS = 250_000_000
"""Of a photo's file."""

MAX_WORKING_PIXELS = 50_000_000
"""Of a photo after --max-side has shrunk it."""

MAX_PATCHES = 500_000
"""Of one photo, in one kind of descriptor."""

MAX_NETWORK_PATCHES = 16_384
"""Of one photo. The network's time grows with their square."""

MAX_DEEP_PATCHES = 4096
"""For --deep-patches, which every photo gets however small it is."""

MAX_TILES = 2500
"""Of one photo. That many take the network some minutes, and their tokens 300 MB."""

MAX_CHANNELS = 512
"""Descriptor kinds times regions."""

MAX_FOLDER_DEPTH = 100

MAX_NUMBER = 2**31 - 1
"""Of an option that is a count or a length, so that it fits the integers of the libraries below."""

MAX_PRIOR_RATIO = 1e30
"""Of the largest share in --priors to the smallest, which must not round to zero in 32 bits."""

MAX_TABLE_CLASSES = 5_000
"""Distinct labels in a table for `bayes fit`. Scoring holds a matrix of their number squared."""

MAX_BLURRED_BINS = 100
"""How many bins to either side `--blur` may reach."""

MAX_CHANNEL_SUBSETS = 5_000
"""That `nbnn subsets` scores. Each takes a cross-validation of the learner."""

MAX_TABLE_SUBSETS = 100_000
"""That `bayes subsets` scores in up to five folds. More folds lower it in proportion."""

MAX_STUDY_FOLDS = 5_000

MAX_STUDY_WORK = 20_000_000_000
"""Subsets × rows × classes in `bayes subsets`, which its time follows."""

MAX_STUDY_LIKELIHOODS = 50_000_000
"""Rows × classes, which are all held at once."""

MAX_STUDY_CONFUSIONS = 20_000_000
"""Subsets × classes², since every subset keeps its confusion matrix."""

MAX_STUDY_VALUES = 300_000_000
"""Folds × rows × features, since every fold keeps its own counts."""

MAX_CONFIG_DEPTH = 32
"""Of the tables and lists within one another in an experiment's config."""

MAX_EXPERIMENT_RUNS = 10_000
"""Data sets × variants × methods × swept values × seeds."""

MAX_SHARDS = 1_000_000
"""The N of --shard I/N."""

MAX_SLURM_SHARDS = 10_000
"""Of one call of a stage in an experiment."""
