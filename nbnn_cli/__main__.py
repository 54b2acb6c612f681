"""`python -m nbnn_cli` is the `nbnn` command."""

from nbnn_cli.cli.main import main

main()
