"""`assemble.py RUN MODEL` puts the weights of a run of recipe.yaml into the model's folder, in fp16."""

import sys
from pathlib import Path

from safetensors.torch import load_file, save_file

FILES = {"unet": "diffusion_pytorch_model.safetensors", "text_encoder": "model.safetensors"}

run, model = map(Path, sys.argv[1:])
weights = load_file(max((run / "checkpoints").iterdir()) / "weights.safetensors")
for component, file in FILES.items():
    own = {name.split(".", 1)[1]: tensor.half() for name, tensor in weights.items() if name.startswith(component + ".")}
    save_file(own, model / component / file, {"format": "pt"})
    (model / component / file).chmod(0o644)
