"""Limits on the size of inputs, checked before any work starts. docs/limits.md lists them."""

MAX_PIXELS = 250_000_000
"""Pixels in a photo's file."""

MAX_WORKING_PIXELS = 50_000_000
"""Pixels in a photo after --max-side has shrunk it."""

MAX_PATCHES = 500_000
"""Patches per photo and descriptor kind."""

MAX_NETWORK_PATCHES = 16_384
"""Patches per photo that the network sees. Its time is quadratic in their number."""

MAX_DEEP_PATCHES = 4096
"""The largest --deep-patches. Even a small photo is resized to that many patches."""

MAX_TILES = 2500
"""Tiles per photo. That many take the network some minutes, and their tokens 300 MB."""

MAX_CHANNELS = 512
"""Descriptor kinds times regions."""

MAX_FOLDER_DEPTH = 100

MAX_NUMBER = 2**31 - 1
"""The largest count or length in an option, so that it fits the 32-bit integers of native libraries."""

MAX_PRIOR_RATIO = 1e30
"""The ratio of the largest share in --priors to the smallest, which must not round to zero in 32 bits."""

MAX_TABLE_CLASSES = 5_000
"""Distinct labels in a table for `bayes fit`. Scoring holds a matrix of their number squared."""

MAX_BLURRED_BINS = 100
"""How many bins to either side `--blur` may reach."""

MAX_CHANNEL_SUBSETS = 5_000
"""The subsets that `nbnn subsets` scores. Each takes a cross-validation of the learner."""

MAX_TABLE_SUBSETS = 100_000
"""The subsets that `bayes subsets` scores in up to five folds. More folds lower it in proportion."""

MAX_STUDY_FOLDS = 5_000

MAX_STUDY_WORK = 20_000_000_000
"""Subsets × rows × classes in `bayes subsets`, to which its time is proportional."""

MAX_STUDY_LIKELIHOODS = 50_000_000
"""Rows × classes, which are all held at once."""

MAX_STUDY_CONFUSIONS = 20_000_000
"""Subsets × classes², since every subset keeps its confusion matrix."""

MAX_STUDY_VALUES = 300_000_000
"""Folds × rows × features, since every fold keeps its own counts."""

MAX_CONFIG_DEPTH = 32
"""The nesting depth of tables and lists in an experiment's config."""

MAX_EXPERIMENT_RUNS = 10_000
"""Data sets × variants × methods × swept values × seeds."""

MAX_SHARDS = 1_000_000
"""The N of --shard I/N."""

MAX_SLURM_SHARDS = 10_000
"""Shards per stage call in an experiment."""
