# The runs behind docs/measurements.md: the paper's tables, our own experiments, and the studies of each job.

DATA_DIR = $(or $(DATA),$(NBNN_DATA),data)
OUT ?= out
EXECUTOR ?= local

FOLDERS = --data $(call quoted,$(DATA_DIR)) --out $(call quoted,$(OUT))
EXPERIMENT = $(NBNN) experiment $(FOLDERS) --executor $(call quoted,$(EXECUTOR)) \
	$(if $(RUNS),--runs $(call quoted,$(RUNS))) $(if $(BACKEND),--backend $(call quoted,$(BACKEND))) $(FLAGS)

# Tables share stages and delete the indexes that they are done with, so they run one after the other.
PAPER = table1 table2 table3 table4 table5 figures
OURS = presets learner
UNPUBLISHED = boxes backends caltech102 deep
STUDIES = accuracy novelty labelling counting clicks objects defects finding bayes

.PHONY: $(PAPER) $(OURS) $(UNPUBLISHED) $(STUDIES) detection skin results reproduce reproduce-ours measure reproduce-quick data test-slurm

reproduce: setup ## Run the paper's tables, and write the results (variables: DATA OUT RUNS BACKEND EXECUTOR)
	for table in $(PAPER) skin results; do $(MAKE) --no-print-directory -o setup $$table || exit; done

reproduce-ours: setup ## Run the tables of the presets without a network, and write the results
	for table in $(OURS) results; do $(MAKE) --no-print-directory -o setup $$table || exit; done

measure: setup ## Measure the accuracy of each job with the network, and write the results
	for study in $(STUDIES) results; do $(MAKE) --no-print-directory -o setup $$study || exit; done

table1: ## Table 1: bags of words, NBNN and Optimal NBNN
table2: ## Table 2: Caltech-5, class by class
table3: ## Table 3: five radiometry invariants
table4: ## Table 4: image regions as channels
table5: detection ## Table 5: Graz-02 under both readings, and by detection
figures: ## Draw plain NBNN's windows beside the learned ones
presets: ## The presets without a network, with their accuracy estimates and calibration
learner: ## The default learner against plain NBNN and the paper's
boxes: ## Bikes by detection with the default learner. Not published
backends: ## Approximate against exact search. Not published
caltech102: ## All 102 Caltech classes. Not published
deep: ## The preset deep, plain NBNN and a probe, on the same descriptors. Not published

$(PAPER) $(OURS) $(UNPUBLISHED) detection: setup
	$(EXPERIMENT) configs/$@.toml

STUDY = $(PYTHON) -m scripts.$(1) $(call quoted,$(DATA_DIR)) --out $(call quoted,$(OUT)) $(FLAGS)

accuracy: setup ## Classifying, against a linear probe
	$(call STUDY,accuracy)

novelty: setup ## Recognising photos of none of the classes
	$(call STUDY,novelty)

labelling: setup ## Labelling a pile, with a simulated user
	$(call STUDY,labelling.simulate)

counting: setup ## Counting cars, cells and lesions, from annotations
	$(call STUDY,counting_accuracy)

clicks: setup ## Counting from a few clicks, with a simulated user
	$(call STUDY,labelling.clicks)

objects: setup ## Finding large objects, from annotations and from folder names
	$(call STUDY,object_accuracy)

defects: setup ## Finding defects in tiles and solar cells
	$(call STUDY,defects)

finding: setup ## Finding photos like a detail
	$(call STUDY,finding_accuracy)

bayes: setup ## Histogram Bayes against scikit-learn
	$(PYTHON) -m scripts.bayes_accuracy --out $(call quoted,$(OUT))

skin: setup ## Histogram Bayes on the skin colours: do more features always help?
	$(PYTHON) -m scripts.skin $(call quoted,$(DATA_DIR)/skin/Skin_NonSkin.txt) --out $(call quoted,$(OUT))

results: setup ## Copy the runs in OUT to results/, and write docs/measurements.md from there
	$(PYTHON) -m scripts.results $(call quoted,$(OUT))

reproduce-quick: setup ## Run every config in miniature, under OUT/quick
	for config in configs/*.toml; do $(EXPERIMENT) --quick $$config || exit; done
	$(MAKE) --no-print-directory -o setup skin OUT=$(call quoted,$(OUT)/quick)
	$(PYTHON) -m scripts.results $(call quoted,$(OUT)/quick) --page $(call quoted,$(OUT)/quick/measurements.md)

data: setup ## Download the data sets that have an official home into DATA
	$(PYTHON) -m scripts.data $(call quoted,$(DATA_DIR))

test-slurm: setup $(VENV)/.installed-test ## Run an experiment on a real one-node SLURM (needs slurm-wlm and munge)
	$(PYTHON) -m pytest tests/experiments/real_slurm.py
