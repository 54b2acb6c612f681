"""Where the objects are, from the files of the usual annotation tools. See docs/annotations.md.

`catalogue` lists the annotations, with one module per format. `matching` finds each one's photo, `placing`
lays its shapes on the upright photo, and `labels` names what has no name. `collection` runs these in turn,
with the messages of `checks`, and `detectors` narrows the result to a model's classes.
"""
