"""`nbnn label --objects`: the page on which the user trains a detector with a few clicks.

A *mark* is something that the user has annotated: a point, a box, a place with no object, or that a photo is
*checked*, which means fully annotated. A *find* is a candidate object from the detector. The *sheet* is a
screen of yes-or-no questions about the least certain finds.
"""
