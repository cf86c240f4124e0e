"""Compares a full-size burn export with what stable-diffusion-burn's own scripts dump. Needs 15 GB of disk.

    check_burn.py CHECKOUT PYTHON     a checkout of that project, and a Python that has its requirements
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from check_single_file import check, export, load, require_equal
from diffusers import DDPMScheduler
from random_models import SD_BETAS


def names_in(tree: Path) -> list[str]:
    return sorted(str(each.relative_to(tree)) for each in tree.rglob("*.npy"))


with tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    file = check("sd1", scratch)
    ours = export(file, "burn", scratch / "ours")
    tensors = torch.load(file)["state_dict"] | {"alphas_cumprod": DDPMScheduler(**SD_BETAS).alphas_cumprod}
    torch.save({"state_dict": tensors}, file)  # Published files hold the schedule too.
    subprocess.run([sys.argv[2], Path(sys.argv[1]).resolve() / "python/dump.py", file], cwd=scratch, check=True, capture_output=True)
    theirs = scratch / "params"

    names = names_in(theirs)
    assert names == names_in(ours), set(names) ^ set(names_in(ours))
    differing = [name for name in names if (ours / name).read_bytes() != (theirs / name).read_bytes()]
    print(f"{len(names)} files, whose names hash to", hashlib.md5("\n".join(names).encode()).hexdigest())
    for name in differing:
        error = np.abs(np.load(ours / name) - np.load(theirs / name)).max()
        print(f"  {name} differs, by at most {error:.1e}")
        assert name == "alphas_cumprod.npy" and error < 1e-6
    require_equal(load(export(theirs, "diffusers", scratch / "from-theirs")), load(scratch / "model"))
