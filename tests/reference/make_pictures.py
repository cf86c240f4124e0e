"""Writes tests/fixtures/formats: one flag stored in many ways, and the colours that Pillow reads from each file.

A JPEG XL is made from a twin by `cjxl`, and has the twin's colours.
"""

import io
import json
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
FOLDER = FIXTURES / "formats"
ORIENTATION = 0x0112
D50 = (0.9642, 1.0, 0.8249)
T = Image.Transpose
STORED_AS = {2: T.FLIP_LEFT_RIGHT, 3: T.ROTATE_180, 4: T.FLIP_TOP_BOTTOM, 5: T.TRANSPOSE, 6: T.ROTATE_90, 7: T.TRANSVERSE, 8: T.ROTATE_270}
SAVE = {
    "jpg": {"quality": 95},
    "png": {},
    "webp": {"lossless": True, "exact": True},
    "tif": {"compression": "tiff_adobe_deflate"},
    "heic": {"quality": 90},
    "avif": {"quality": 90},
    "bmp": {},
    "gif": {},
}

pillow_heif.register_heif_opener()


def flag(mode: str, *quarters: object) -> Image.Image:
    image = Image.new(mode, (96, 64))
    for index, colour in enumerate(quarters):
        left, top = 48 * (index % 2), 32 * (index // 2)
        image.paste(Image.new(mode, (48, 32), colour), (left, top))
    return image


def fixed(*numbers: float) -> bytes:
    return b"".join(struct.pack(">i", round(each * 65536)) for each in numbers)


def profile(kind: bytes, space: bytes, connection: bytes, tags: dict[bytes, bytes]) -> bytes:
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(*D50), **tags}
    table, data = b"", b""
    for name, body in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(data), len(body))
        data += body + bytes(-len(body) % 4)
    header = struct.pack(">I4xI", 132 + len(table) + len(data), 0x02100000) + kind + space + connection
    header = (header.ljust(36, b"\0") + b"acsp").ljust(68, b"\0") + fixed(*D50)
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + data


def gamma(exponent: float) -> bytes:
    return b"curv\0\0\0\0" + struct.pack(">IH", 1, round(exponent * 256))


def wide_profile() -> bytes:
    """Display P3's primaries."""
    primaries = {b"r": (0.5151, 0.2412, -0.0011), b"g": (0.2920, 0.6922, 0.0419), b"b": (0.1571, 0.0666, 0.7841)}
    tags = {name + b"XYZ": b"XYZ \0\0\0\0" + fixed(*xyz) for name, xyz in primaries.items()}
    return profile(b"mntr", b"RGB ", b"XYZ ", tags | {name + b"TRC": gamma(2.2) for name in primaries})


def press_profile() -> bytes:
    """Inks that are duller than ideal ones, so that ignoring the profile shows."""
    corners = b""
    for c, m, y, k in np.ndindex(2, 2, 2, 2):
        lab = ((100 - 35 * c - 40 * m - 8 * y) * (1 - 0.85 * k), (45 * m - 25 * c) * (1 - k), (55 * y - 35 * c) * (1 - k))
        corners += struct.pack(">3H", round(lab[0] * 652.8), round((lab[1] + 128) * 256), round((lab[2] + 128) * 256))
    ramp = struct.pack(">2H", 0, 65535)
    table = b"mft2\0\0\0\0" + bytes([4, 3, 2, 0]) + fixed(*np.eye(3).flat) + struct.pack(">2H", 2, 2)
    return profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table + 4 * ramp + corners + 3 * ramp})


def save(image: Image.Image, name: str, extensions: str, **options: object) -> None:
    for extension in extensions.split():
        image.save(FOLDER / f"{name}.{extension}", **(SAVE[extension] | options))


def convert_to_jxl(twin: Path, name: str, *options: str) -> None:
    subprocess.run(["cjxl", twin, FOLDER / f"{name}.jxl", *options], check=True, capture_output=True)
    converted[f"{name}.jxl"] = quarters_of(twin)


def quarters_of(path: Path) -> list[list[int]]:
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode == "I;16":
        image = Image.fromarray((np.array(image) / 257).round().astype(np.uint8))
    if stored := image.info.get("icc_profile"):
        mode = "RGBA" if image.mode == "RGBA" else "RGB"
        image = ImageCms.profileToProfile(image, io.BytesIO(stored), ImageCms.createProfile("sRGB"), outputMode=mode)
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    assert image.size == (96, 64), path
    return [list(image.getpixel((x, y))) for y in (16, 48) for x in (24, 72)]


FOLDER.mkdir(exist_ok=True)
converted = {}
COLOURS = [(200, 60, 60), (70, 170, 80), (60, 80, 200), (128, 128, 128)]
plain = flag("RGB", *COLOURS)
see_through = flag("RGBA", (*COLOURS[0], 255), (*COLOURS[1], 128), (*COLOURS[2], 255), (0, 0, 0, 0))
grey = flag("L", 20, 80, 160, 240)
inks = flag("CMYK", (0, 200, 200, 20), (200, 0, 180, 0), (220, 160, 0, 0), (0, 0, 0, 128))

save(plain, "plain", " ".join(SAVE))
save(plain, "progressive", "jpg", progressive=True)
save(plain, "lossy", "webp", lossless=False, quality=95)
save(plain, "animated", "gif webp png", save_all=True, append_images=[ImageOps.invert(plain)])
save(plain.quantize(4), "palette", "bmp tif")
save(plain.quantize(4), "palette-clear", "gif png", transparency=0)
save(see_through, "see-through", "png webp tif heic avif")
save(flag("LA", (20, 255), (80, 128), (160, 255), (0, 0)), "grey-see-through", "png tif")
save(Image.fromarray(np.array(grey).astype(np.uint16) * 257), "16-bit", "png tif")
save(flag("1", 0, 1, 1, 0), "1-bit", "png tif bmp")
save(inks, "inks", "jpg tif")
save(inks, "inks-profile", "jpg tif", icc_profile=press_profile())
save(grey, "grey-profile", "jpg png tif", icc_profile=profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": gamma(1.4)}))
save(plain, "wide-profile", "jpg png webp tif heic avif", icc_profile=wide_profile())
save(see_through, "wide-profile-see-through", "png", icc_profile=wide_profile())
for number, turn in STORED_AS.items():
    exif = Image.Exif()
    exif[ORIENTATION] = number
    save(plain.transpose(turn), f"turned-{number}", "png webp tif heic avif", exif=exif.tobytes())

for name in ("plain", "see-through", "grey-see-through", "16-bit", "grey-profile", "wide-profile"):
    convert_to_jxl(FOLDER / f"{name}.png", name, "--distance=0")
for name in ("plain", "see-through", "grey-profile", "wide-profile"):
    convert_to_jxl(FOLDER / f"{name}.png", f"{name}-lossy", "--distance=0.3")
with tempfile.TemporaryDirectory() as scratch:
    for number in (2, 6, 7):
        exif[ORIENTATION] = number
        plain.transpose(STORED_AS[number]).save(Path(scratch, "a.jpg"), exif=exif.tobytes(), **SAVE["jpg"])
        convert_to_jxl(Path(scratch, "a.jpg"), f"turned-{number}", "--lossless_jpeg=1")
    plain.save(Path(scratch, "a.png"), save_all=True, append_images=[ImageOps.invert(plain)], duration=100)  # Or else they are layers.
    convert_to_jxl(Path(scratch, "a.png"), "animated", "--distance=0")
    plain.save(Path(scratch, "a.ppm"))
    hdr = FIXTURES / "data-cases/hdr.jxl"
    subprocess.run(["cjxl", Path(scratch, "a.ppm"), hdr, "-x", "color_space=RGB_D65_202_Rel_PeQ"], check=True, capture_output=True)

files = sorted(path for path in FOLDER.iterdir() if path.suffix != ".json")
lines = (f" {json.dumps(path.name)}: {json.dumps(converted.get(path.name) or quarters_of(path))}" for path in files)
(FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
