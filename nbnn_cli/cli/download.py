"""The command that fetches a network ahead of time."""

import click

from nbnn_cli.core.settings import ExtractSettings


@click.command()
@click.option(
    "--deep-model",
    default=ExtractSettings.deep_model,
    show_default=True,
    metavar="NAME",
    help="The DINOv2 network's name on huggingface.co.",
)
def download(deep_model: str) -> None:
    """Fetch and check the network's weights, for later use with no connection. Prints their folder.

    \b
    Example:
      nbnn download
    """
    from nbnn_cli.network.checkpoint import read_checkpoint

    click.echo(read_checkpoint(ExtractSettings(deep_model=deep_model).deep_model).folder)
