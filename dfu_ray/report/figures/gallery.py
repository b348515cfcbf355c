"""A gallery of samples as one figure, for a paper. The report shows the pictures one by one."""

import io

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from dfu_ray.report.figures.canvas import panels

_SIDE, _GAP, _TITLE = 160, 6, 34


def gallery_figure(pictures: pd.DataFrame) -> Figure:
    strips = pictures.groupby("title", sort=False)
    across = 1 if len(strips) <= 6 else 2
    width, height = int(strips.size().max()) * (_SIDE + _GAP) + _TITLE, _SIDE + _TITLE
    sheet = Image.new("RGB", (across * width, -(-len(strips) // across) * height), "white")
    figure, (axis,) = panels(size=(max(sheet.width / 150, 4), sheet.height / 150 + 0.3))
    for number, (title, strip) in enumerate(strips):
        left, top = number % across * width, number // across * height + _TITLE
        axis.text(left, top - _GAP, title)
        for place, jpeg in enumerate(strip["jpeg"]):
            picture = ImageOps.pad(Image.open(io.BytesIO(jpeg)), (_SIDE, _SIDE), color="white")
            sheet.paste(picture, (left + place * (_SIDE + _GAP), top))
    axis.imshow(np.asarray(sheet), interpolation="none")
    axis.set_axis_off()
    return figure
