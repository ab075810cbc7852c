"""Small files as users have them."""

import numpy as np
import pandas as pd
from PIL import Image


def save_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def noise(seed, size=(16, 16)):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


def class_folders(root, names, count=3, first_seed=0):
    for place, name in enumerate(names):
        for number in range(count):
            save_image(root / name / f"p{number}.png", noise(first_seed + 100 * place + number))
    return root


def save_csv(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def save_workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return path


def normals(count, seed=0):
    return np.random.default_rng(seed).normal(50, 5, count).round(3)
