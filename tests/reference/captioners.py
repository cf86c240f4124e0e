"""Captioning with transformers, and the photographs that it is compared on.

As a program, it is the benchmark's peer:  captioners.py MODEL FOLDER INSTRUCTION MAX_TOKENS BATCH_SIZE
"""

import sys
from pathlib import Path

import torch
from PIL import Image, ImageOps
from transformers import AutoModelForImageTextToText, AutoProcessor

SMOL_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
# scikit-image's, each with the size that it is cropped and scaled to, and a word for its subject.
PHOTOGRAPHS = {
    "astronaut": ((1536, 2048), "astronaut|space ?suit|woman"),
    "camera": ((512, 512), "camera"),
    "chelsea": ((451, 300), "cat"),
    "coffee": ((1800, 1200), "coffee|cup"),
    "rocket": ((640, 427), "rocket|launch|tower"),
    "hubble_deep_field": ((1920, 1080), "star|galax|space"),
    "motorcycle_left": ((741, 500), "motorcycle|bike"),
    "motorcycle_right": ((1200, 400), "motorcycle|bike"),
    "coins": ((384, 303), "coin"),
    "brick": ((300, 900), "brick|wall|pave|pattern"),
    "grass": ((640, 360), "grass|plant|lea[fv]"),
    "page": ((384, 191), "text|page|segmentation"),
}


def write_photographs(folder: Path, suffix: str, scale: int = 1) -> list[Path]:
    """Without colour profiles, which Burnish would apply and transformers ignore."""
    import skimage.data

    folder.mkdir(parents=True)
    for name, ((width, height), _) in PHOTOGRAPHS.items():
        with Image.open(next(Path(skimage.data.__file__).parent.glob(f"{name}.*"))) as photograph:
            ImageOps.fit(photograph.convert("RGB"), (scale * width, scale * height)).save(folder / f"{name}{suffix}", quality=92, icc_profile=None)
    return sorted(folder.iterdir())


class Peer:
    def __init__(self, model: str | Path, **processor_options: object) -> None:
        self.model = AutoModelForImageTextToText.from_pretrained(model, dtype=torch.float32).eval()
        self.processor = AutoProcessor.from_pretrained(model, **processor_options)
        self.processor.tokenizer.padding_side = "left"

    def tokens(self, images: list[Path], instruction: str, max_tokens: int) -> list[list[int]]:
        """Greedy, as one batch, up to the stop token."""
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": instruction}]}]
        text = self.processor.apply_chat_template(chat, add_generation_prompt=True)
        inputs = self.processor(text=[text] * len(images), images=[[Image.open(each).convert("RGB")] for each in images], padding=True, return_tensors="pt")
        rows = self.model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)[:, inputs["input_ids"].shape[1] :].tolist()
        stops = torch.tensor(self.model.generation_config.eos_token_id).flatten().tolist()
        return [row[: next((place for place, token in enumerate(row) if token in stops), len(row))] for row in rows]


if __name__ == "__main__":
    model, folder, instruction, max_tokens, batch_size = sys.argv[1:]
    peer, images = Peer(model), sorted(Path(folder).glob("*.jpg"))
    for first in range(0, len(images), int(batch_size)):
        batch = images[first : first + int(batch_size)]
        for image, tokens in zip(batch, peer.tokens(batch, instruction, int(max_tokens))):
            image.with_suffix(".txt").write_text(peer.processor.decode(tokens).strip() + "\n")
