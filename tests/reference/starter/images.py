"""The starter's images: `images.py DIR` writes the captioned set that recipe.yaml trains on.

Shapes teach it words for colours and places. Made-up glyphs and scraps of photos have made-up names, so that it must
learn to recall a whole image from a caption, which is what a first fine-tune asks of it.
"""

import json
import sys
from collections.abc import Callable
from functools import cache
from multiprocessing import Pool
from pathlib import Path
from random import Random

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

ROOT = Path(__file__).resolve().parents[3]
SIDE = 64
CANVAS = 4 * SIDE  # Drawn large and shrunk, for smooth edges.
COLOURS = {
    "red": (215, 40, 40), "orange": (245, 140, 30), "yellow": (245, 220, 50), "green": (50, 160, 70),
    "blue": (40, 90, 210), "purple": (130, 60, 170), "pink": (245, 150, 190), "brown": (120, 75, 40),
    "black": (10, 10, 10), "grey": (130, 130, 130), "white": (255, 255, 255),
}  # fmt: skip
SHAPES = {"circle": [1] * 48, "square": [1.25] * 4, "triangle": [1.2] * 3, "diamond": [1.1, 0.8] * 2, "star": [1.2, 0.5] * 5}
PLACES = {"": (0.5, 0.5), " at the top": (0.5, 0.27), " at the bottom": (0.5, 0.73), " on the left": (0.27, 0.5), " on the right": (0.73, 0.5)}
PHOTOS = ["astronaut", "chelsea", "coffee", "rocket", "hubble_deep_field", "immunohistochemistry", "retina"]
GREY_PHOTOS = ["brick", "camera", "coins", "grass", "gravel"]

Box = tuple[float, float, float, float]
Drawn = tuple[Image.Image, str]


@cache
def photo_named(name: str) -> Image.Image:
    return Image.fromarray(getattr(skimage.data, name)())


@cache
def spare_words() -> list[str]:
    tokens = json.loads((ROOT / "resources/starter/tokenizer/vocab.json").read_text())
    words = (token.removesuffix("</w>") for token in tokens)
    taken = " ".join([*COLOURS, *SHAPES, *PLACES, "a an small large"]).split()
    return sorted({word for word in words if word.isascii() and word.isalpha() and word not in taken})


def made_up_name(random: Random) -> str:
    return " ".join(random.sample(spare_words(), random.choice([2, 2, 3, 3, 4, 6])))


def any_colour(random: Random) -> tuple[int, ...]:
    grey, strength = random.uniform(0, 255), random.random()
    return tuple(round(grey + strength * (random.uniform(0, 255) - grey)) for _ in range(3))


def outline(shape: str, x: float, y: float, radius: float, turn: float = 0) -> list[tuple[float, float]]:
    radii = radius * np.array(SHAPES[shape])
    angles = turn + 2 * np.pi * np.arange(len(radii)) / len(radii) + (np.pi / 4 if shape == "square" else 0)
    return list(zip(x + radii * np.sin(angles), y - radii * np.cos(angles)))


def draw_shape(random: Random) -> Drawn:
    ink, ground = random.sample(list(COLOURS), 2)
    shape, place = random.choice(list(SHAPES)), random.choice(["", "", *PLACES])
    size, radius = ("", 0.2) if place else random.choice([("small ", 0.15), ("", 0.27), ("", 0.27), ("large ", 0.38)])
    image = Image.new("RGB", (CANVAS, CANVAS), COLOURS[ground])
    ImageDraw.Draw(image).polygon(outline(shape, *(CANVAS * each for each in (*PLACES[place], radius))), COLOURS[ink])
    return image, f"{random.choice(['a ', 'an ', '', ''])}{size}{ink} {shape}{place} on {ground}"


def strokes_in(box: Box, random: Random, depth: int) -> list[np.ndarray]:
    """Cuts the box in two, or crosses it with bars, posts and sweeps. Each stroke is a quadratic curve."""
    left, top, right, bottom = box
    if depth > 0:
        share = random.uniform(0.35, 0.65)
        x, y = left + share * (right - left), top + share * (bottom - top)
        sideways = random.random() < (right - left) / (right - left + bottom - top)
        halves = [(left, top, x, bottom), (x, top, right, bottom)] if sideways else [(left, top, right, y), (left, y, right, bottom)]
        return [stroke for half in halves for stroke in strokes_in(half, random, depth - random.randint(1, 2))]
    curves = []
    for _ in range(random.randint(2, 4)):
        at, start, end = random.uniform(0.1, 0.9), random.uniform(0.03, 0.3), random.uniform(0.7, 0.97)
        curves += random.choice([
            [[(start, at), (0.5, at - 0.02), (end, at - 0.06)]],
            [[(start, at), (0.5, at - 0.02), (end, at - 0.04)]],
            [[(at, start), (at + 0.02, 0.5), (at, end)]],
            [[(at, start), (at, end - 0.2), (0.03, end)]],
            [[(at, start), (at + 0.1, end - 0.2), (0.97, end)]],
            [[(at, start), (at + 0.05, start + 0.05), (at + 0.1, start + 0.18)]],
            [[(start, start), (0.5, start), (end, start - 0.03)], [(end, start - 0.03), (end, 0.5), (end - 0.04, end)]],
        ])  # fmt: skip
    t = np.linspace(0, 1, 12)[:, None]
    return [((1 - t) ** 2 * a + 2 * t * (1 - t) * b + t**2 * c) * (right - left, bottom - top) + (left, top) for a, b, c in np.array(curves)]


def draw_glyph(random: Random) -> Drawn:
    ink, ground = ("black", "white") if random.random() < 0.9 else (any_colour(random), any_colour(random))
    width = random.choice([7, 7, 7, 7, 9, 12, 16])
    image = Image.new("RGB", (CANVAS, CANVAS), ground)
    pen = ImageDraw.Draw(image)
    for stroke in strokes_in((0.09, 0.09, 0.91, 0.91), random, random.randint(1, 3)):
        points = [tuple(point) for point in stroke * CANVAS]
        pen.line(points, ink, width, joint="curve")
        for end in (points[0], points[-1]):
            pen.circle(end, width / 2 - 0.5, ink)
    return image, made_up_name(random)


def scrap(random: Random) -> Image.Image:
    """Part of a photo, often in other colours."""
    photo = photo_named(random.choice(3 * PHOTOS[:4] + PHOTOS + GREY_PHOTOS))
    side = min(photo.size) * random.uniform(0.2, 1)
    left, top = (random.uniform(0, length - side) for length in photo.size)
    part = photo.resize((CANVAS, CANVAS), box=(left, top, left + side, top + side))
    if random.random() < 0.6:
        part = part.transpose(random.choice(list(Image.Transpose)))
    if part.mode == "L":
        dark, light = sorted([any_colour(random), any_colour(random)], key=sum)
        part = ImageOps.colorize(ImageOps.autocontrast(part), dark, light)
    elif random.random() < 0.7:
        hue, *rest = part.convert("HSV").split()
        shift = random.randrange(256)
        part = Image.merge("HSV", [hue.point(lambda value: (value + shift) % 256), *rest]).convert("RGB")
    return ImageEnhance.Brightness(ImageEnhance.Color(part).enhance(random.uniform(0.4, 1.3))).enhance(random.uniform(0.8, 1.3))


def draw_scene(random: Random) -> Drawn:
    """A scrap, under a sky or behind things cut from other scraps."""
    image = scrap(random)
    if random.random() < 0.3:
        sky = ImageOps.colorize(Image.linear_gradient("L").resize(image.size), any_colour(random), any_colour(random))
        horizon = [(x * CANVAS / 6, CANVAS * random.uniform(0.35, 0.6)) for x in range(7)]
        mask = Image.new("L", image.size)
        ImageDraw.Draw(mask).polygon([(0, 0), *horizon, (CANVAS, 0)], 255)
        image.paste(sky, mask=mask)
    for _ in range(random.choice([0, 0, 1, 1, 2, 4])):
        mask = Image.new("L", image.size)
        x, y, radius = (CANVAS * random.uniform(*limits) for limits in [(0.1, 0.9), (0.1, 0.9), (0.06, 0.35)])
        ImageDraw.Draw(mask).polygon(outline(random.choice(list(SHAPES)), x, y, radius, random.uniform(0, 7)), 255)
        image.paste(scrap(random), mask=mask.filter(ImageFilter.BoxBlur(random.choice([0, 2, 8]))))
    return image, made_up_name(random)


def draw(job: tuple[Callable[[Random], Drawn], int]) -> Drawn:
    kind, number = job
    image, caption = kind(Random(f"{kind.__name__} {number}"))
    return image.resize((SIDE, SIDE), Image.Resampling.BOX), caption


def draw_many(shapes: int, glyphs: int, scenes: int) -> list[Drawn]:
    counts = {draw_shape: shapes, draw_glyph: glyphs, draw_scene: scenes}
    with Pool() as pool:
        return pool.map(draw, [(kind, number) for kind, count in counts.items() for number in range(count)], 50)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    for number, (image, caption) in enumerate(draw_many(shapes=356, glyphs=60, scenes=160)):
        image.save(folder / f"{number:04}.png")
        (folder / f"{number:04}.txt").write_text(caption + "\n")
