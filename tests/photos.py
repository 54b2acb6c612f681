"""Small synthetic photo sets, whose classes are textures that SIFT tells apart."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

_BLURS = {"across": (0.7, 4), "dots": (1.5, 1.5), "upright": (4, 0.7)}
CLASSES = tuple(_BLURS)


def texture(name, random, size=(96, 72)):
    """RGB pixels of the given (width, height): noise, blurred in the class's own way."""
    grey = gaussian_filter(random.normal(size=size[::-1]), _BLURS[name])
    tint = random.uniform(0.6, 1, 3)
    return np.clip(128 + 45 * (grey / grey.std())[:, :, None] * tint, 0, 255).astype(np.uint8)


def clouds(seed):
    """An image of blurred noise, which is like no other."""
    noise = np.random.default_rng(seed).integers(40, 216, (24, 32), np.uint8)
    return Image.fromarray(noise).resize((256, 192), Image.Resampling.BICUBIC)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_classes(folder, count=8, classes=CLASSES, size=(96, 72), seed=0):
    """`folder/CLASS/00.png` and so on."""
    random = np.random.default_rng(seed)
    for name in classes:
        for number in range(count):
            save(folder / name / f"{number:02}.png", texture(name, random, size))
    return folder


def write_objects(folder, count=8, objects=("across",), size=(192, 144), seed=0):
    """Photos of dots, `folder/empty/empty00.png`, and such photos with a rectangle of an object's texture.

    Their masks are in `folder/masks`. Returns each object photo's box, by its path.
    """
    random = np.random.default_rng(seed)
    boxes = {}
    for name in (*objects, "empty"):
        for number in range(count):
            pixels = texture("dots", random, size)
            if name != "empty":
                width, height = random.integers(56, 80, 2).tolist()
                x, y = (int(random.integers(0, room)) for room in (size[0] - width, size[1] - height))
                pixels[y : y + height, x : x + width] = texture(name, random, (width, height))
                mask = np.zeros(size[::-1], np.uint8)
                mask[y : y + height, x : x + width] = 255
                save(folder / "masks" / f"{name}{number:02}.png", mask)
                boxes[f"{name}/{name}{number:02}.png"] = (x, y, x + width, y + height)
            save(folder / name / f"{name}{number:02}.png", pixels)
    return boxes
