"""`burnish caption` beside transformers in fp32, from launch to exit, on a dozen photographs and the published SmolVLM-256M.

Needs a finished build, the packages of tests/reference, and ten minutes. Options go on to Burnish.

    captions.py [--precision fp32]
"""

import shutil
import sys
import tempfile
from pathlib import Path

from machine import GIB
from process import measure

ROOT = Path(__file__).resolve().parents[2]
PEER = ROOT / "tests/reference/captioners.py"
MODEL, INSTRUCTION, MAX_TOKENS = "HuggingFaceTB/SmolVLM-256M-Instruct", "Write a detailed caption for this image.", 100

with tempfile.TemporaryDirectory() as scratch:
    photographs, folder = Path(scratch) / "photographs", Path(scratch) / "captioned"
    environment = {"XDG_DATA_HOME": scratch, "BURNISH_CACHE": f"{scratch}/cache", "PYTHONPATH": str(PEER.parent)}
    # In another process, since a child's peak memory starts at its parent's. It also fetches the model.
    measure([sys.executable, "-c", f"import captioners as c; c.Peer(c.SMOL_VLM); c.write_photographs(c.Path('{photographs}'), '.jpg', 2)"], environment)
    commands = {"Burnish": [ROOT / "build/bin/burnish", "caption", folder, "--model", MODEL, "--prompt", INSTRUCTION, "--max-tokens", MAX_TOKENS, "--devices", "cpu", *sys.argv[1:]]}
    for batch_size in (1, 4):
        commands[f"transformers, batches of {batch_size}"] = [sys.executable, PEER, MODEL, folder, INSTRUCTION, MAX_TOKENS, batch_size]
    for name, command in commands.items():
        shutil.copytree(photographs, folder)
        run = measure(command, environment)
        captions = [each.read_text() for each in folder.glob("*.txt")]
        print(f"{name}: {run.seconds:.1f} s and {run.peak_bytes / GIB:.1f} GiB, for {len(captions)} captions of {sum(len(each.split()) for each in captions)} words", flush=True)
        shutil.rmtree(folder)
