"""The usual fifteen lines, DINOv2 and logistic regression: probe_on_torch.py train|predict PHOTOS.csv.

The network sees the whole photo at 224 by 224 pixels, which is 256 patches. `predict` prints the accuracy.
"""

import csv
import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel

network = AutoModel.from_pretrained("facebook/dinov2-small")
paths, labels = zip(*list(csv.reader(Path(sys.argv[2]).read_text("utf-8").splitlines()))[1:], strict=True)
features = []
for start in range(0, len(paths), 8):
    pixels = np.stack(
        [Image.open(path).convert("RGB").resize((224, 224)) for path in paths[start : start + 8]]
    )
    values = np.float32((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2)
    with torch.inference_mode():
        tokens = network(torch.from_numpy(values)).last_hidden_state.numpy()
    features += list(np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)]))
if sys.argv[1] == "train":
    Path("probe.pickle").write_bytes(pickle.dumps(LogisticRegression(max_iter=1000).fit(features, labels)))
else:
    print(pickle.loads(Path("probe.pickle").read_bytes()).score(features, labels))
