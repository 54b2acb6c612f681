"""Object detection and counting on a network's patch tokens, with one detector per class.

Start with head.py, which runs the detectors, and fit.py, which trains them. There are two kinds:

    detector.py       learned from boxes, points or masks; uses centres.py and peaks.py
    weak_detector.py  learned from the photos' labels alone; uses discovery.py and clusters.py

Both use the foreground classifier of foreground.py. Unless stated otherwise, the constants in this package
were chosen on the tuning photos, with scripts/object_accuracy.py and scripts/counting_accuracy.py.
"""
