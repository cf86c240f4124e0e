"""Compares captioning with transformers and timm: the published SmolVLM on photographs, and random models of the others.

    check_captions.py [smol-vlm] [qwen3-vl] [tagger] [server]

It needs the target `caption_tokens` built. The tests' tiny models come from make_captioner_golden.py.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from captioners import PHOTOGRAPHS, SMOL_VLM, Peer, write_photographs
from common import ROOT, burnish
from make_captioner_golden import tag_probabilities, write_qwen3_vl, write_tagger
from safetensors.torch import load_file, save_file

INSTRUCTION = "Describe this image in two sentences."


def require_same_tokens(title: str, model: Path | str, images: list[Path], expected: list[list[int]], max_tokens: int) -> None:
    found = json.loads(subprocess.check_output([ROOT / "build/tests/caption_tokens", model, INSTRUCTION, str(max_tokens), *images]))
    same = sum(ours == theirs for ours, theirs in zip(found, expected))
    print(f"{title}: the same tokens for {same} of {len(images)} images, {sum(map(len, expected))} in all", flush=True)
    if same < len(images):
        raise SystemExit(f"Burnish: {found}\ntransformers: {expected}")


def check_smol_vlm(scratch: Path) -> None:
    peer, pixels = Peer(SMOL_VLM), write_photographs(scratch / "pixels", ".png")
    require_same_tokens("SmolVLM in fp32", SMOL_VLM, pixels, [peer.tokens([each], INSTRUCTION, 64)[0] for each in pixels], 64)
    files = write_photographs(scratch / "files", ".jpg", scale=2)
    burnish("caption", scratch / "files", "--model", SMOL_VLM, "--prompt", INSTRUCTION, "--max-tokens", 64)
    for file in files:
        captions = [file.with_suffix(".txt").read_text().strip(), peer.processor.decode(peer.tokens([file], INSTRUCTION, 64)[0]).strip()]
        print(f"{file.name}, model-labelled:\n  Burnish: {captions[0]}\n  transformers: {captions[1]}", flush=True)
        if len({bool(re.search(PHOTOGRAPHS[file.stem][1], each, re.IGNORECASE)) for each in captions}) > 1:
            raise SystemExit("Only one of them names the subject.")


def check_qwen3_vl(scratch: Path) -> None:
    """Narrow, but with the published depth of the tower, heads, patches and RoPE, which ComfyUI's file does not state."""
    folder = scratch / "qwen3-vl"
    write_qwen3_vl(folder, {"hidden_size": 128, "intermediate_size": 64, "depth": 24, "deepstack_visual_indexes": [5, 11, 17]},
                   {"num_hidden_layers": 4, "head_dim": 128, "rope_parameters": {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20], "mrope_interleaved": True}})
    peer, images = Peer(folder), write_photographs(scratch / "photographs", ".png")
    expected = [peer.tokens([each], INSTRUCTION, 32)[0] for each in images]
    require_same_tokens("Qwen3-VL", folder, images, expected, 32)
    file = scratch / "text_encoders/qwen3vl_4b_bf16.safetensors"
    file.parent.mkdir()
    shutil.copy(folder / "tokenizer.json", file.parent)
    save_file(load_file(folder / "model.safetensors"), file)
    require_same_tokens("Qwen3-VL from a single file", file, images, expected, 32)


def check_tagger(scratch: Path) -> None:
    """At the published size."""
    network = write_tagger(scratch / "tagger", img_size=448)
    names = [line.split(",")[1].replace("tag_number_", "tag number ") for line in (scratch / "tagger/selected_tags.csv").read_text().splitlines()[1:]]
    images = [each for each in write_photographs(scratch / "tagged", ".png") if 448 <= max(PHOTOGRAPHS[each.stem][0]) <= 896]
    burnish("caption", *images, "--model", scratch / "tagger", "--skip-check", "--precision", "fp32")
    for image in images:
        ranked = sorted(zip(tag_probabilities(network, image)[1:-1], names[1:-1]), reverse=True)
        if image.with_suffix(".txt").read_text().strip() != ", ".join(name for probability, name in ranked if probability >= 0.35):
            raise SystemExit(f"The tags of {image.name} differ.")
    print(f"The tagger: the same tags in the same order for {len(images)} images")


def check_server(scratch: Path) -> None:
    """Against `transformers serve` on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    images = [each for each in write_photographs(scratch / "served", ".jpg") if each.stem in ("chelsea", "coffee", "motorcycle_left")]
    server = subprocess.Popen([Path(sys.executable).with_name("transformers"), "serve", SMOL_VLM, "--host", "127.0.0.1", "--port", str(port)], stdout=subprocess.DEVNULL)
    try:
        while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)) != 0:
            time.sleep(1)
        burnish("caption", *images, "--server", f"http://127.0.0.1:{port}/v1", "--model", SMOL_VLM, "--length", "short")
    finally:
        server.terminate()
    for image in images:
        caption = image.with_suffix(".txt").read_text().strip()
        print(f"{image.name}, model-labelled: {caption}")
        if not re.search(PHOTOGRAPHS[image.stem][1], caption, re.IGNORECASE):
            raise SystemExit("That does not name its subject.")


CHECKS = {"smol-vlm": check_smol_vlm, "qwen3-vl": check_qwen3_vl, "tagger": check_tagger, "server": check_server}
for name in sys.argv[1:] or CHECKS:
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["XDG_DATA_HOME"] = temporary  # For the journal that undoes captions.
        CHECKS[name](Path(temporary))
