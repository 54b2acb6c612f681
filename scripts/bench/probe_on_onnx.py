"""probe_on_torch.py on ONNX Runtime in float32: probe_on_onnx.py train|predict PHOTOS.csv.

It reads dinov2.onnx, which export_onnx.py writes.
"""

import csv
import os
import pickle
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it loads.
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
network = onnxruntime.InferenceSession("dinov2.onnx", options)
paths, labels = zip(*list(csv.reader(Path(sys.argv[2]).read_text("utf-8").splitlines()))[1:], strict=True)
features = []
for start in range(0, len(paths), 8):
    pixels = np.stack(
        [Image.open(path).convert("RGB").resize((224, 224)) for path in paths[start : start + 8]]
    )
    values = np.float32((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2)
    tokens = network.run(None, {"pixels": values})[0]
    features += list(np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)]))
if sys.argv[1] == "train":
    Path("probe.pickle").write_bytes(pickle.dumps(LogisticRegression(max_iter=1000).fit(features, labels)))
else:
    print(pickle.loads(Path("probe.pickle").read_bytes()).score(features, labels))
