# A study to copy: descriptors × regions × seeds, from photos to a table. docs/studies.md explains it.
#
#   make -j4                                     # here
#   make -j50 RUN="srun -n1 -c4 --mem=8G -t60"   # each command as a SLURM job

# One or more folders, each with a subfolder per class.
PHOTOS      = photos
DESCRIPTORS = sift color-histogram
REGIONS     = 1x1 1x3
SEEDS       = 0 1 2
OUT         = out

# The options of each stage. SELECT is for those of `extract` that choose photos, such as --class or --group-by.
SELECT  =
EXTRACT = --step 12
SPLIT   = --train 0.5
INDEX   =
LEARN   =

# What goes before every command, such as srun.
RUN  =
NBNN = nbnn

# Define EXTRACT_name yourself to give one descriptor its own options, or to name a combination.
$(foreach name,$(DESCRIPTORS),$(eval EXTRACT_$(name) ?= --descriptor $(name) $$(EXTRACT)))
# The splits are drawn from this cheap extraction, so that all descriptors share them.
EXTRACT_catalogue = --descriptor global-color-histogram --max-side 16

KINDS := catalogue $(DESCRIPTORS)
RUNS  := $(foreach d,$(DESCRIPTORS),$(foreach r,$(REGIONS),$(foreach s,$(SEEDS),$d/$r/$s)))
PHOTO_SUM := $(shell find -L $(PHOTOS) -type f ! -name '.*' -exec cksum {} + | LC_ALL=C sort | cksum)

# In a rule for a run, these take its stem apart.
features = $(OUT)/$(word 1,$(subst /, ,$*))/features.h5
regions  = $(word 2,$(subst /, ,$*))
seed     = $(word 3,$(subst /, ,$*))
split    = $(OUT)/split-$(seed).csv
each_run = $(RUNS:%=$(OUT)/%/$1)
flags    = $(1:%=$(OUT)/flags/%)

.DELETE_ON_ERROR:
.SECONDEXPANSION:

$(OUT)/table.txt: $(call each_run,predictions.h5) $(call flags,RUNS)
	$(RUN) $(NBNN) evaluate $(filter %.h5,$^) --json $(OUT)/scores.json > $@
	@cat $@

$(KINDS:%=$(OUT)/%/features.h5): $(OUT)/%/features.h5: $(call flags,PHOTO_SUM SELECT) $(OUT)/flags/EXTRACT_%
	$(RUN) $(NBNN) extract $(PHOTOS) $(SELECT) $(EXTRACT_$*) -o $@

$(SEEDS:%=$(OUT)/split-%.csv): $(OUT)/split-%.csv: $(OUT)/catalogue/features.h5 $(call flags,SPLIT)
	$(RUN) $(NBNN) split $< $(SPLIT) --seed $* -o $@

$(call each_run,index.h5): $(OUT)/%/index.h5: $$(features) $$(split) $(call flags,INDEX)
	$(RUN) $(NBNN) index $< --split $(split) --regions $(regions) $(INDEX) --seed $(seed) -o $@

$(call each_run,train.h5): $(OUT)/%/train.h5: $(OUT)/%/index.h5
	$(RUN) $(NBNN) distances $(features) --index $< --split $(split) --part train -o $@

$(call each_run,test.h5): $(OUT)/%/test.h5: $(OUT)/%/index.h5
	$(RUN) $(NBNN) distances $(features) --index $< --split $(split) --part test -o $@

$(call each_run,weights.h5): $(OUT)/%/weights.h5: $(OUT)/%/train.h5 $(call flags,LEARN)
	$(RUN) $(NBNN) learn $< $(LEARN) --seed $(seed) -o $@

$(call each_run,predictions.h5): $(OUT)/%/predictions.h5: $(OUT)/%/test.h5 $(OUT)/%/weights.h5
	$(RUN) $(NBNN) classify $< --weights $(word 2,$^) -o $@

# Make compares only the dates of files. So $(OUT)/flags/NAME holds the value that the variable NAME had last
# time, and is written again when that differs.
define remember
ifneq ($$(strip $$($1)),$$(shell cat $(call flags,$1) 2>/dev/null))
.PHONY: $(call flags,$1)
endif
$(call flags,$1): export VALUE := $$(strip $$($1))
$(call flags,$1):
	@mkdir -p $$(@D) && printf '%s\n' "$$$$VALUE" > $$@
endef
$(foreach name,PHOTO_SUM SELECT $(KINDS:%=EXTRACT_%) SPLIT INDEX LEARN RUNS,$(eval $(call remember,$(name))))
