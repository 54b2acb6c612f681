"""The descriptors that `--descriptor` can name. Each is imported when first used."""

DESCRIBERS = {
    "sift": "nbnn_cli.features.sift:Sift",
    "opponent-sift": "nbnn_cli.features.sift:Sift",
    "rg-sift": "nbnn_cli.features.sift:Sift",
    "c-sift": "nbnn_cli.features.sift:Sift",
    "transformed-color-sift": "nbnn_cli.features.sift:Sift",
    "keypoint-sift": "nbnn_cli.features.sift:KeypointSift",
    "color-histogram": "nbnn_cli.features.colour_histograms:LocalColourHistogram",
    "global-color-histogram": "nbnn_cli.features.colour_histograms:GlobalColourHistogram",
    "dinov2": "nbnn_cli.features.dinov2:Dinov2",
}
