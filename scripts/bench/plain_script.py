"""NBNN as one would write it on OpenCV and faiss, with nbnn's default grid: plain_script.py TRAIN TEST.

Both are CSV lists with the columns path and label. It prints the accuracy.
"""

import csv
import sys
from pathlib import Path

import cv2
import faiss
import numpy as np
from numpy.typing import NDArray

MAX_SIDE, STEP, CELL_SIZES = 320, 8, (4, 8)


def grid_keypoints(width: int, height: int) -> list[cv2.KeyPoint]:
    def centres(length: int, cell: int) -> range:
        reach = (length - 4 * cell) // 2 // STEP * STEP
        return range(length // 2 - reach, length // 2 + reach + 1, STEP)

    # A descriptor spans six times the keypoint's size.
    return [
        cv2.KeyPoint(x, y, 4 * cell / 6, 0)
        for cell in CELL_SIZES
        for y in centres(height, cell)
        for x in centres(width, cell)
    ]


def root_sift(path: str) -> NDArray[np.float32]:
    grey = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    assert grey is not None, path
    if (factor := MAX_SIDE / max(grey.shape)) < 1:
        grey = cv2.resize(grey, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    _, sift = cv2.SIFT.create().compute(grey, grid_keypoints(grey.shape[1], grey.shape[0]))
    return np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1), dtype=np.float32)


def main() -> None:
    train, test = (list(csv.DictReader(Path(name).read_text("utf-8").splitlines())) for name in sys.argv[1:])
    indexes = {row["label"]: faiss.IndexFlatL2(128) for row in train}
    for row in train:
        indexes[row["label"]].add(root_sift(row["path"]))
    right = 0
    for row in test:
        queries = root_sift(row["path"])
        sums = {label: index.search(queries, 1)[0].sum() for label, index in indexes.items()}
        right += min(sums, key=sums.__getitem__) == row["label"]
    print(right / len(test))


if __name__ == "__main__":
    main()
