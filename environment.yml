# For a machine with no compiler. In a checkout: conda env create -f environment.yml && conda activate nbnn
name: nbnn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - hnswlib=0.8  # PyPI has only its C++ source.
  - c-compiler  # For nbnn's search kernel. It stays inside the environment, and needs no root.
  - pip
  - pip:
      - .
