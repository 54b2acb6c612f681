# Users' values stay text: make expands no $ in them, and the shell gets them through `quoted`.

$(foreach name,DATA NBNN_DATA OUT RUNS BACKEND EXECUTOR ONLY BLAS_CORE VENV HOST_PYTHON FLAGS, \
	$(if $(filter undefined,$(origin $(name))),,$(eval override $(name) := $$(value $(name)))))

# An override is no longer exported by itself, and the tests read this one.
ifdef NBNN_DATA
export NBNN_DATA
endif

# A line break would end the recipe's line, so it reaches the shell in a variable.
define LINE_BREAK


endef
export LINE_BREAK

quoted = '$(subst $(LINE_BREAK),'"$$LINE_BREAK"',$(subst ','\'',$(1)))'
