"""Reading object annotations in the formats of the usual labelling tools.

`collection` is the entry point, and runs these steps in turn:

1. `catalogue` lists the annotation files. One module per format parses them into the types of `shapes`.
2. `matching` finds the photo that each annotation belongs to.
3. `placing` converts its shapes to the coordinates of the upright photo.
4. `labels` fills in missing labels of photos and objects.
5. `checks` reports what was repaired, skipped or looks wrong.

`detectors` then narrows the result to a model's classes.
"""
