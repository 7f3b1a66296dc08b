"""A figure with its caption, and how it becomes a file and a picture in a page."""

import base64
import io
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import putchunk

from cifa.report.style import DPI, new_figure, panels, styled

Draw = Callable[[], Figure | Image.Image]  # gives a plot, or a `mosaic`

THUMBNAIL = "thumbnail.png"  # among a scan's figures: its picture in the cohort's gallery

_MEDIA = {"svg": "image/svg+xml", "png": "image/png", "jpeg": "image/jpeg"}


@dataclass(frozen=True)
class PageFigure:
    name: str  # of its file, without the ending
    title: str
    caption: str  # what it shows, and what to look for
    draw: Draw
    anchor: str = ""  # in the page, if not its name. "masks" goes to the top.


@dataclass(frozen=True)
class Encoded:
    kind: str  # svg | png | jpeg
    content: bytes

    @property
    def uri(self) -> str:
        return f"data:{_MEDIA[self.kind]};base64,{base64.b64encode(self.content).decode()}"


def encode(draw: Draw) -> Encoded:
    """A figure for a paper: a plot as SVG, and slices as PNG."""
    with styled():
        drawn = draw()
        return svg(drawn) if isinstance(drawn, Figure) else png(drawn)


def fitted(figures: Sequence[tuple[Encoded, Draw]], most_bytes: int) -> list[Encoded]:
    """The figures for a page. The largest become JPEG until all fit."""
    shown = [whole for whole, _ in figures]
    for done, at in enumerate(sorted(range(len(shown)), key=lambda at: len(shown[at].content))):
        if len(shown[at].content) > (share := most_bytes // (len(shown) - done)):
            shown[at] = _jpeg(pixels(figures[at][1]), share)
        most_bytes -= len(shown[at].content)
    return shown


def pixels(draw: Draw) -> Image.Image:
    with styled():
        drawn = draw()
        if isinstance(drawn, Image.Image):
            return drawn
        buffer, size = drawn.canvas.print_to_buffer()  # type: ignore[attr-defined]
    return Image.frombytes("RGB", size, buffer, "raw", "RGBX")


def svg(figure: Figure) -> Encoded:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return Encoded("svg", stream.getvalue())


def png(image: Image.Image) -> Encoded:
    stream = io.BytesIO()
    if image.mode != "RGB":
        image.save(stream, "png", dpi=(DPI, DPI))
        return Encoded("png", stream.getvalue())
    # Pillow tries five filters on each row, which is a third of a page's time. Enlarged slices
    # repeat their rows, so the difference from the row above (filter 2) always serves.
    rows = np.asarray(image).reshape(image.height, -1)
    filtered = np.full((image.height, 1 + rows.shape[1]), 2, dtype=np.uint8)
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    stream.write(b"\x89PNG\r\n\x1a\n")
    putchunk(stream, b"IHDR", struct.pack(">2I5B", *image.size, 8, 2, 0, 0, 0))
    putchunk(stream, b"pHYs", struct.pack(">2IB", *[round(DPI / 0.0254)] * 2, 1))
    # ISA-L is faster, but now and then packs the same picture into other bytes.
    putchunk(stream, b"IDAT", zlib.compress(filtered.data, 1))
    putchunk(stream, b"IEND")
    return Encoded("png", stream.getvalue())


def _jpeg(image: Image.Image, most_bytes: int) -> Encoded:
    while True:
        image = image.reduce(2)  # a page shows about half of a figure's pixels
        for quality in (92, 80, 60):
            image.save(stream := io.BytesIO(), "jpeg", quality=quality, subsampling=0)
            if stream.tell() <= most_bytes or image.width == 1:
                return Encoded("jpeg", stream.getvalue())


def warm_up() -> None:
    """Load fonts and encoders now, so that jobs forked from this process need not."""
    with styled():
        figure = new_figure(1, 1)
        (axes,) = panels(figure)
        axes.plot([0, 1], "o-", label="a")
        axes.set_title("a")
        axes.legend()
        svg(figure)
    png(Image.new("RGB", (1, 1)))
