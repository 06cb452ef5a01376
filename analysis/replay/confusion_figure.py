"""A confusion matrix for each policy."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ..reporting import INK, literal, new_figure


def confusion_matrices(confusion: pl.DataFrame, simulated: bool) -> Figure:
    matrices = confusion.partition_by("policy")
    across = min(len(matrices), 2)
    down = -(-len(matrices) // across)
    title = "Lesions by true class and decision; shaded by the share of the class"
    height = 0.4 + down * (1.0 + 0.36 * len(matrices[0]))
    figure, panels = new_figure(title, simulated=simulated, panels=across, rows=down, height=height)
    for spare in panels[len(matrices) :]:
        spare.remove()
    for axes, matrix in zip(panels, matrices, strict=False):
        counts = matrix.drop("policy", "truth")
        cells = counts.to_numpy()
        shares = cells / cells.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.6 else INK
            count = f"{cells[row, column]:,}"
            axes.text(column, row, count, ha="center", va="center", c=colour, size=8.5)
        axes.set_xticks(range(counts.width), counts.columns)
        axes.set_yticks(range(len(matrix)), matrix["truth"].to_list())
        axes.set_title(literal(matrix["policy"][0]), loc="left")
        axes.tick_params(length=0, labelsize=8.5)
        axes.grid(False)
        axes.spines[:].set_visible(False)
    return figure
