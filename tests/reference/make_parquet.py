"""Writes tests/fixtures/parquet with Hugging Face's `datasets` and pyarrow. The images are those of fixtures/formats."""

import shutil
import tempfile
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
FOLDER = FIXTURES / "parquet"
NAMES = ["plain.webp", "plain.jxl", "see-through.webp"]
BYTES = [(FIXTURES / "formats" / name).read_bytes() for name in NAMES]
IMAGES = [{"bytes": each, "path": name} for each, name in zip(BYTES, NAMES)]
TEXTS = ["a flag", "水, water", "two\nlines"]


def write(name: str, columns: dict, **options: object) -> None:
    pq.write_table(pa.table(columns), FOLDER / f"{name}.parquet", **{"store_schema": False, "write_statistics": False} | options)


FOLDER.mkdir(exist_ok=True)
features = {"image": datasets.Image(), "text": datasets.Value("string"), "label": datasets.ClassLabel(names=["cat", "dog"])}
hub = datasets.Dataset.from_dict({"image": IMAGES, "text": TEXTS, "label": [1, 0, -1]}, datasets.Features(features))
hub.to_parquet(FOLDER / "hub.parquet")
with tempfile.TemporaryDirectory() as saved:
    hub.save_to_disk(saved)
    shutil.copy(Path(saved) / "data-00000-of-00001.arrow", FOLDER / "saved.arrow")

plain = {"image": IMAGES, "text": TEXTS}
write("snappy", plain, compression="snappy", row_group_size=2)
write("zstd", plain, compression="zstd", data_page_version="2.0", write_page_checksum=True)
with pa.ipc.new_file(FOLDER / "feather.arrow", pa.table(plain).schema) as writer:
    writer.write(pa.table(plain))
write("gzip", plain, compression="gzip", use_dictionary=False)
write("img2dataset", {"jpg": pa.array(BYTES, pa.large_binary()), "caption": pa.array(TEXTS).dictionary_encode(), "url": ["http://a"] * 3}, store_schema=True)
write("nested", {"images": [[each] for each in IMAGES], "json": [{"caption": text, "embedding": [0.5, 1.0]} for text in TEXTS]})
write("controls", plain | {"conditioning_image": IMAGES[::-1]})

write("gaps", {"image": [None, IMAGES[1], IMAGES[2]], "captions": [["lost"], ["one", None, "other"], None]})
write("two-captions", {"image": IMAGES[:1], "blip_caption": ["short"], "llava_caption": ["long"]})
write("licensed", {"image": IMAGES[:1], "licence": ["CC0"]})
write("edits", {"input_image": IMAGES[:1], "edited_image": IMAGES[1:2], "edit_prompt": ["fade it"]})
write("urls", {"URL": ["http://a/b.jpg"], "TEXT": ["far away"]})
write("metadata", {"file_name": ["a.png", "in/b.png"], "text": ["cat", "dog"], "width": [12, 12], "hash": [b"\xff\x00", b"\x01"]})
write("paths", {"image": pa.array([{"bytes": None, "path": f"/home/me/{name}"} for name in ("a.png", "in/b.png")], hub.data.schema.field("image").type), "text": ["cat", "dog"]})
