"""Drawing a result on its preview. The words stand above and below it, and hide no tissue."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mammoqc.arrays import Gray
from mammoqc.mammogram import Point
from mammoqc.result import Result
from mammoqc_service.delivery.objects import terms
from mammoqc_service.delivery.payloads import Picture

_BANNER = "NOT FOR DIAGNOSIS - automatic quality control"
_LEAST_WIDTH, _MARGIN = 480, 8
_INK, _HEAT, _WARNING, _PAPER = (255, 220, 80), (255, 70, 0), (170, 0, 0), (24, 24, 24)
_WHITE, _GREY = (255, 255, 255), (190, 190, 190)
LANDMARK_INK = (90, 220, 255)
_MOST_TINT = 0.35
_Line = tuple[str, int, tuple[int, int, int]]  # text, size, colour


def draw(picture: Picture, result: Result) -> Gray:
    """RGB pixels, with the image in its stored orientation."""
    image = _marked(picture, result)
    width = max(image.width, _LEAST_WIDTH)
    scores = f"score {result.score:.1f}, flagged from {result.threshold or 0:.1f}"
    caption: list[_Line] = [(f"{terms.name_of(result)}: {scores}", 16, _WHITE)]
    for number, hint in enumerate(result.hints, 1):
        caption.append((f"{number}. {terms.label(hint)}", 16, _INK))
        caption.append((terms.plain(hint.evidence), 14, _GREY))
    caption.append((f"Grade: {result.grade or 'none'}", 16, _WHITE))
    said = {hint.evidence for hint in result.hints}
    for check in result.checks.values():
        if check.met is False and check.evidence not in said:
            caption.append((terms.plain(check.evidence), 14, _GREY))
    caption.append((f"mammoqc, model {terms.plain(result.model or '')}", 12, _GREY))
    banner = _panel([(_BANNER, 18, _WHITE)], width, _WARNING)
    middle = Image.new("RGB", (width, image.height))
    middle.paste(image, ((width - image.width) // 2, 0))
    return np.vstack(
        [np.asarray(part) for part in (banner, middle, _panel(caption, width, _PAPER))]
    )


def _marked(picture: Picture, result: Result) -> Image.Image:
    image = Image.open(BytesIO(picture.preview)).convert("RGB")
    heat = Image.open(BytesIO(picture.heat)).convert("L")
    tint = heat.resize(image.size, Image.Resampling.BILINEAR).point(lambda v: int(v * _MOST_TINT))
    image.paste(_HEAT, mask=tint)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(16)
    across, down = (image.width - 1) / picture.columns, (image.height - 1) / picture.rows
    _draw_landmarks(pen, picture, result, across, down)
    for number, hint in enumerate(result.hints, 1):
        if hint.box:
            x, y, width, height = hint.box
            left, top = x * across, y * down
            pen.rectangle((left, top, (x + width) * across, (y + height) * down), None, _INK, 2)
            # Side by side, since two hints can have one box, and outside it where there is room.
            place = min(left + 14 * number - 10, image.width - 14), top + (-20 if top > 20 else 2)
            pen.text(place, str(number), _INK, font, stroke_width=2, stroke_fill="black")
    return image


def _draw_landmarks(
    pen: ImageDraw.ImageDraw, picture: Picture, result: Result, across: float, down: float
) -> None:
    """The nipple gets a circle, and the inframammary fold a triangle."""

    def place(point: Point) -> Point:
        return (point[0] + 0.5) * across, (point[1] + 0.5) * down

    if (landmarks := result.landmarks) is None:
        return
    for line in filter(None, [landmarks.pectoral_line, picture.nipple_line]):
        pen.line([*map(place, line)], LANDMARK_INK, 2)
    if landmarks.nipple:
        pen.circle(place(landmarks.nipple), 8, None, LANDMARK_INK, 2)
    if fold := landmarks.inframammary_fold:
        pen.regular_polygon((place(fold), 9), 3, outline=LANDMARK_INK, width=2)


def _panel(lines: list[_Line], width: int, paper: tuple[int, int, int]) -> Image.Image:
    rows = [
        (row, size, colour)
        for text, size, colour in lines
        for row in _wrap(text, size, width - 2 * _MARGIN)
    ]
    panel = Image.new("RGB", (width, sum(size + 5 for _, size, _ in rows) + 2 * _MARGIN), paper)
    pen, top = ImageDraw.Draw(panel), _MARGIN
    for text, size, colour in rows:
        pen.text((_MARGIN, top), text, colour, ImageFont.load_default(size))
        top += size + 5
    return panel


def _wrap(text: str, size: int, width: int) -> list[str]:
    font, rows = ImageFont.load_default(size), list[str]()
    for word in text.split():
        if rows and font.getlength(f"{rows[-1]} {word}") <= width:
            rows[-1] += f" {word}"
        else:
            rows.append(word)
    return rows
