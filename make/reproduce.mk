# The paper's tables and our own. docs/experiments.md explains the configs.

DATA_DIR = $(or $(DATA),$(NBNN_DATA),data)
OUT ?= out
EXECUTOR ?= local

FOLDERS = --data $(call quoted,$(DATA_DIR)) --out $(call quoted,$(OUT))
EXPERIMENT = $(NBNN) experiment $(FOLDERS) --executor $(call quoted,$(EXECUTOR)) \
	$(if $(RUNS),--runs $(call quoted,$(RUNS))) $(if $(BACKEND),--backend $(call quoted,$(BACKEND))) $(FLAGS)

# Tables share stages and delete the indexes that they are done with, so they run one after the other.
TABLES = table1 table2 table3 table4 table5 graz figures presets defaults learner backends caltech102 skin

.PHONY: $(TABLES) detection deep accuracy results reproduce reproduce-quick data test-slurm

table1: ## Table 1: bags of words, NBNN and Optimal NBNN (variables: DATA OUT RUNS BACKEND EXECUTOR)
table2: ## Table 2: Caltech-5, class by class
table3: ## Table 3: five radiometry invariants
table4: ## Table 4: image regions as channels
table5: detection ## Table 5: Graz-02, with and without detection
graz: ## Why Optimal NBNN scores below the paper on Graz-02
figures: ## Draw plain NBNN's windows beside the learned ones
presets: ## The presets, with their accuracy estimates and calibration
defaults: ## The stages with their default settings
learner: ## The default learner against plain NBNN and the paper's
backends: ## Approximate against exact search
caltech102: ## All 102 Caltech classes
deep: ## The preset deep, plain NBNN and a probe, on the same descriptors

$(filter-out skin,$(TABLES)) detection deep: setup
	$(EXPERIMENT) configs/$@.toml

accuracy: setup ## The preset deep against a linear probe: the table in docs/accuracy.md
	$(PYTHON) -m scripts.accuracy $(call quoted,$(DATA_DIR))

skin: setup ## Histogram Bayes on the skin colours: do more features always help?
	for rule in prior first; do \
		$(NBNN) bayes subsets $(call quoted,$(DATA_DIR)/skin/Skin_NonSkin.txt) --columns B,G,R,label \
			--train-first 0.9 --priors 1=0.4,2=0.6 --bin-width 10 --unseen $$rule \
			--json $(call quoted,$(OUT))/skin-$$rule.json --report $(call quoted,$(OUT))/skin-$$rule.html || exit; \
	done

results: setup ## Write docs/results.md and the README's table from the runs in OUT
	$(PYTHON) -m scripts.results $(call quoted,$(OUT)) --page docs/results.md --readme README.md

reproduce: setup ## Run every table with SIFT, and write the results
	for table in $(TABLES) results; do $(MAKE) --no-print-directory -o setup $$table || exit; done

reproduce-quick: setup ## Run every config in miniature, under OUT/quick
	for config in configs/*.toml; do $(EXPERIMENT) --quick $$config || exit; done
	$(MAKE) --no-print-directory -o setup skin OUT=$(call quoted,$(OUT)/quick)
	$(PYTHON) -m scripts.results $(call quoted,$(OUT)/quick) --page $(call quoted,$(OUT)/quick/results.md)

data: setup ## Download the data sets that have an official home into DATA
	$(PYTHON) -m scripts.data $(call quoted,$(DATA_DIR))

test-slurm: setup $(VENV)/.installed-test ## Run an experiment on a real one-node SLURM (needs slurm-wlm and munge)
	$(PYTHON) -m pytest tests/experiments/real_slurm.py
