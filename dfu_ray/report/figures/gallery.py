"""A gallery of samples as one figure, for a paper. The report shows the pictures one by one."""

import io

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from dfu_ray.report.figures.canvas import panel

_SIDE, _GAP, _TITLE, _ACROSS = 160, 6, 34, 6


def gallery_figure(pictures: pd.DataFrame) -> Figure:
    lines = pictures.groupby("title", sort=False).cumcount() // _ACROSS
    strips = pictures.groupby([pictures["title"], lines], sort=False)
    across = 1 if len(strips) <= 6 else 2
    width, height = int(strips.size().max()) * (_SIDE + _GAP) + _TITLE, _SIDE + _TITLE
    sheet = Image.new("RGB", (across * width, -(-len(strips) // across) * height), "white")
    figure, axis = panel(sheet.height / 150 + 0.3)
    figure.set_figwidth(max(sheet.width / 150, 4))
    for number, ((title, line), strip) in enumerate(strips):
        left, top = number % across * width, number // across * height + _TITLE
        axis.text(left, top - _GAP, title * (not line))
        for place, jpeg in enumerate(strip["jpeg"]):
            picture = ImageOps.pad(Image.open(io.BytesIO(jpeg)), (_SIDE, _SIDE), color="white")
            sheet.paste(picture, (left + place * (_SIDE + _GAP), top))
    axis.imshow(np.asarray(sheet), interpolation="none")
    axis.set_axis_off()
    return figure
