# For Linux or macOS with no compiler, and for Windows.
# In a checkout: conda env create -f environment.yml && conda activate nbnn
name: nbnn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - hnswlib=0.8  # PyPI has only its C++ source.
  - c-compiler  # For nbnn's search kernel. It needs no root. On Windows the kernel is not built.
  - pip
  - pip:
      - .
