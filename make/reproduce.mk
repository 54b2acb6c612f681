# The paper's tables and our own. docs/experiments.md explains the configs.

DATA_DIR = $(or $(DATA),$(NBNN_DATA),data)
OUT ?= out
EXECUTOR ?= local

FOLDERS = --data $(call quoted,$(DATA_DIR)) --out $(call quoted,$(OUT))
EXPERIMENT = $(NBNN) experiment $(FOLDERS) --executor $(call quoted,$(EXECUTOR)) \
	$(if $(RUNS),--runs $(call quoted,$(RUNS))) $(if $(BACKEND),--backend $(call quoted,$(BACKEND))) $(FLAGS)

# Tables share stages and delete the indexes that they are done with, so they run one after the other.
PAPER = table1 table2 table3 table4 table5 figures
OURS = presets boxes learner backends caltech102

.PHONY: $(PAPER) $(OURS) detection deep accuracy skin results reproduce reproduce-ours reproduce-quick data test-slurm

reproduce: setup ## Run the paper's tables, and write the results (variables: DATA OUT RUNS BACKEND EXECUTOR)
	for table in $(PAPER) skin results; do $(MAKE) --no-print-directory -o setup $$table || exit; done

reproduce-ours: setup ## Run the tables of our own methods, and write the results
	for table in $(OURS) accuracy results; do $(MAKE) --no-print-directory -o setup $$table || exit; done

table1: ## Table 1: bags of words, NBNN and Optimal NBNN
table2: ## Table 2: Caltech-5, class by class
table3: ## Table 3: five radiometry invariants
table4: ## Table 4: image regions as channels
table5: detection ## Table 5: Graz-02 under both readings, and by detection
figures: ## Draw plain NBNN's windows beside the learned ones
presets: ## The presets without a network, with their accuracy estimates and calibration
boxes: ## Bikes by detection with the default learner
learner: ## The default learner against plain NBNN and the paper's
backends: ## Approximate against exact search
caltech102: ## All 102 Caltech classes
deep: ## The preset deep, plain NBNN and a probe, on the same descriptors. Not published

$(PAPER) $(OURS) detection deep: setup
	$(EXPERIMENT) configs/$@.toml

accuracy: setup ## The preset deep against a linear probe
	$(PYTHON) -m scripts.accuracy $(call quoted,$(DATA_DIR)) --json $(call quoted,$(OUT)/accuracy.json)

skin: setup ## Histogram Bayes on the skin colours: do more features always help?
	for rule in prior first; do \
		$(NBNN) bayes subsets $(call quoted,$(DATA_DIR)/skin/Skin_NonSkin.txt) --columns B,G,R,label \
			--train-first 0.9 --priors 1=0.4,2=0.6 --joint --bin-width 10 --smoothing 0 --unseen $$rule \
			--json $(call quoted,$(OUT))/skin-$$rule.json --report $(call quoted,$(OUT))/skin-$$rule.html || exit; \
	done

results: setup ## Copy the runs in OUT to results/, and write the published tables from there
	$(PYTHON) -m scripts.results $(call quoted,$(OUT))

reproduce-quick: setup ## Run every config in miniature, under OUT/quick
	for config in configs/*.toml; do $(EXPERIMENT) --quick $$config || exit; done
	$(MAKE) --no-print-directory -o setup skin OUT=$(call quoted,$(OUT)/quick)
	$(PYTHON) -m scripts.results $(call quoted,$(OUT)/quick) --page $(call quoted,$(OUT)/quick/results.md)

data: setup ## Download the data sets that have an official home into DATA
	$(PYTHON) -m scripts.data $(call quoted,$(DATA_DIR))

test-slurm: setup $(VENV)/.installed-test ## Run an experiment on a real one-node SLURM (needs slurm-wlm and munge)
	$(PYTHON) -m pytest tests/experiments/real_slurm.py
