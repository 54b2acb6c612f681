"""`make demo`: each main job on sample photos, and one page that shows the results."""
