"""Writes tests/golden/techniques: what PEFT, LyCORIS, diffusers and each optimiser's own package compute."""

import json
import math

import diffusers
import lycoris
import numpy as np
import torch
import transformers
from common import MINI_SD, ROOT, load_pipeline
from diffusers.optimization import get_polynomial_decay_schedule_with_warmup, get_scheduler
from diffusers.training_utils import compute_density_for_timestep_sampling
from lion_pytorch import Lion
from peft import LoraConfig, get_peft_model
from peft.optimizers import create_loraplus_optimizer
from prodigyopt import Prodigy
from safetensors.torch import save_file
from schedulefree import AdamWScheduleFree

Tensors = dict[str, torch.Tensor]

FOLDER = ROOT / "tests/golden/techniques"
CAPTIONS = ["a Zxy tree", "rain, zxy"]
TIMES = torch.tensor([200, 700])
ADAPTED = ["conv_in", "mid_block.resnets.0.conv1", "down_blocks.0.downsamplers.0.conv", "mid_block.attentions.0.proj_in",
           "mid_block.attentions.0.transformer_blocks.0.attn2.to_k", "mid_block.attentions.0.transformer_blocks.0.ff.net.0.proj"]  # fmt: skip

torch.manual_seed(1)
LATENTS, NOISE = torch.randn(2, len(CAPTIONS), 4, 8, 8)
golden: Tensors = {"latents": LATENTS, "noise": NOISE, "times": TIMES}


def save(tensors: Tensors, name: str) -> None:
    save_file({key: tensor.detach().clone().contiguous() for key, tensor in tensors.items()}, FOLDER / f"{name}.safetensors")


def squared_errors(pipeline, times: torch.Tensor = TIMES) -> torch.Tensor:
    text = pipeline.text_encoder(pipeline.tokenizer([pipeline.maybe_convert_prompt(each.lower(), pipeline.tokenizer) for each in CAPTIONS],
                                                    padding="max_length", return_tensors="pt").input_ids).last_hidden_state  # fmt: skip
    prediction = pipeline.unet(pipeline.scheduler.add_noise(LATENTS, NOISE, times), times, text).sample
    return (prediction - pipeline.scheduler.get_velocity(LATENTS, NOISE, times)).square()


@torch.no_grad()
def stir(parameters: Tensors) -> None:
    """Away from their start, so that every part has a gradient."""
    for each in parameters.values():
        each += 0.1 * torch.randn_like(each)


def record_gradients(name: str, pipeline, parameters: Tensors, saved: Tensors) -> None:
    loss = squared_errors(pipeline).mean()
    golden[f"{name}/loss"] = loss
    save(saved, name)
    save(dict(zip(parameters, torch.autograd.grad(loss, list(parameters.values())))), f"{name}-gradients")


def record_dora() -> None:
    pipeline = load_pipeline(MINI_SD)
    network = get_peft_model(pipeline.unet, LoraConfig(r=3, lora_alpha=5, target_modules=ADAPTED, use_dora=True))
    parameters = {name: each for name, each in network.named_parameters() if each.requires_grad}
    stir(parameters)
    alphas = {f"{layer}.alpha": torch.tensor(5.0) for layer in ADAPTED}
    record_gradients("dora", pipeline, parameters, parameters | alphas)


def record_lycoris(name: str, **settings: object) -> None:
    pipeline = load_pipeline(MINI_SD)
    lycoris.LycorisNetwork.apply_preset({"target_module": [], "target_name": [f"^{layer}$" for layer in ADAPTED]})
    network = lycoris.create_lycoris(pipeline.unet, 1.0, linear_dim=3, linear_alpha=5, conv_dim=3, conv_alpha=5, **settings)
    network.apply_to()
    assert len(network.loras) == len(ADAPTED)
    parameters = dict(network.named_parameters())
    stir(parameters)
    record_gradients(name, pipeline, parameters, network.state_dict())


def record_embedding() -> None:
    pipeline = load_pipeline(MINI_SD)
    vectors = 0.05 * torch.randn(2, pipeline.text_encoder.config.hidden_size)
    pipeline.load_textual_inversion({"zxy": vectors})
    table = pipeline.text_encoder.get_input_embeddings().weight
    loss = squared_errors(pipeline).mean()
    golden["zxy/loss"] = loss
    save({"emb_params": vectors}, "zxy")
    save({"emb_params": torch.autograd.grad(loss, table)[0][-2:]}, "zxy-gradients")


def record_losses() -> None:
    """OneTrainer's mask, and the class picture's weight as kohya applies it."""
    pipeline = load_pipeline(MINI_SD)
    golden["mask"] = torch.rand(1, 1, 8, 8)
    errors = squared_errors(pipeline)
    golden["masked_and_prior/loss"] = ((errors[0] * golden["mask"][0]).mean() + 0.3 * errors[1].mean()) / 2
    pipeline.scheduler = diffusers.DDPMScheduler.from_config(pipeline.scheduler.config, rescale_betas_zero_snr=True)
    golden["zero_snr/loss"] = squared_errors(pipeline, torch.tensor([999, 900])).mean()


def record_optimizers() -> list[str]:
    """A LoRA's two halves are fitted to a matrix, with a warm-up of 3 steps."""
    steps = 30  # Later on, Prodigy circles the minimum and magnifies rounding.
    target = golden["target"] = torch.randn(6, 5)
    start = golden["down"], golden["up"] = torch.randn(2, 5), 0.1 * torch.randn(6, 2)

    def with_lora_plus(model, _):
        return create_loraplus_optimizer(model, torch.optim.AdamW, lr=0.01, loraplus_lr_ratio=8, loraplus_weight_decay=0.1)

    cases = {
        "optimizer: {name: sgd, momentum: 0.8}\ngroups.0.lr: 0.1": lambda _, p: torch.optim.SGD(p, 0.1, 0.8, weight_decay=0.1),
        "optimizer: {name: sgd, nesterov: true}\ngroups.0.lr: 0.1": lambda _, p: torch.optim.SGD(p, 0.1, 0.9, weight_decay=0.1, nesterov=True),
        "optimizer: {name: sgd, momentum: 0}\ngroups.0.lr: 0.1": lambda _, p: torch.optim.SGD(p, 0.1, weight_decay=0.1),
        "optimizer: {name: lion, beta2: 0.99}\ngroups.0.lr: 0.01": lambda _, p: Lion(p, 0.01, weight_decay=0.1),
        "optimizer: schedule_free\ngroups.0.lr: 0.05": lambda _, p: AdamWScheduleFree(p, 0.05, weight_decay=0.1),
        "optimizer: {name: prodigy, d0: 1.0e-3}\ngroups.0.lr: 1": lambda _, p: Prodigy(p, d0=1e-3, weight_decay=0.1, use_bias_correction=True, safeguard_warmup=True),
        "optimizer: {name: prodigy, d0: 1.0e-3, d_coef: 2, growth_rate: 1.05, bias_correction: false, safeguard_warmup: false}\ngroups.0.lr: 0.5":
            lambda _, p: Prodigy(p, 0.5, d0=1e-3, d_coef=2, growth_rate=1.05, weight_decay=0.1),
        "groups.0: {lr: 0.01, lora_plus: 8}": with_lora_plus,
    }  # fmt: skip
    for index, make in enumerate(cases.values()):
        model = get_peft_model(torch.nn.Sequential(torch.nn.Linear(5, 6)), LoraConfig(r=2, target_modules=["0"]))
        down, up = (each for each in model.parameters() if each.requires_grad)
        down.data, up.data = (each.clone() for each in start)
        optimizer = make(model, [down, up])
        rates = get_scheduler("constant_with_warmup", optimizer, num_warmup_steps=3)
        getattr(optimizer, "train", lambda: None)()
        for _ in range(steps):
            (up @ down - target).square().mean().backward()
            optimizer.step()
            rates.step()
            optimizer.zero_grad()
        getattr(optimizer, "eval", lambda: None)()
        golden[f"optimizer {index}"] = torch.cat([down.flatten(), up.flatten()])
    return list(cases)


def record_schedules() -> list[str]:
    steps, warmup = 40, 4
    common = {"num_warmup_steps": warmup, "num_training_steps": steps}

    def exponential(optimizer):
        stages = [get_scheduler("constant_with_warmup", optimizer, num_warmup_steps=warmup),
                  torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.01 ** (1 / (steps - warmup)))]  # fmt: skip
        return torch.optim.lr_scheduler.SequentialLR(optimizer, stages, [warmup])

    cases = {
        "schedule: linear": lambda o: get_scheduler("linear", o, **common),
        "schedule: {name: polynomial, power: 1.5, floor: 0.1}": lambda o: get_polynomial_decay_schedule_with_warmup(o, power=1.5, lr_end=0.1, **common),
        "schedule: {name: cosine_restarts, cycles: 5}": lambda o: get_scheduler("cosine_with_restarts", o, num_cycles=5, **common),
        "schedule: {name: cosine, floor: 0.2}": lambda o: transformers.optimization.get_cosine_with_min_lr_schedule_with_warmup(o, min_lr_rate=0.2, **common),
        "schedule: {name: wsd, decay: 10}": lambda o: transformers.get_wsd_schedule(o, num_decay_steps=10, **common),
        "schedule: exponential": exponential,
    }
    for index, make in enumerate(cases.values()):
        optimizer = torch.optim.SGD([torch.zeros(1)], 1)
        schedule = make(optimizer)
        rates = []
        for _ in range(steps):
            rates.append(schedule.get_last_lr()[0])
            optimizer.step()
            schedule.step()
        golden[f"schedule {index}"] = torch.tensor(rates)
    return list(cases)


def record_timesteps() -> list[str]:
    """The deciles of many draws."""
    count = 2_000_000
    uniform = compute_density_for_timestep_sampling("none", count)
    shifted = diffusers.FlowMatchEulerDiscreteScheduler().time_shift(math.log(3), 1.0, uniform)
    cases = {
        "timesteps: {distribution: logit_normal, mean: 0.5, spread: 1.3}": compute_density_for_timestep_sampling("logit_normal", count, 0.5, 1.3),
        "timesteps: {distribution: mode}": compute_density_for_timestep_sampling("mode", count, mode_scale=1.29),
        "timesteps: {shift: 3, min: 200, max: 700}": 0.2 + 0.5 * shifted,
    }
    for index, draws in enumerate(cases.values()):
        golden[f"timesteps {index}"] = draws.quantile(torch.arange(1, 10) / 10)
    return list(cases)


class AncestralOnKarras(diffusers.EulerAncestralDiscreteScheduler):
    """diffusers' own has no such option, so it is handed Euler's."""

    def set_timesteps(self, num_inference_steps: int, device=None) -> None:
        super().set_timesteps(num_inference_steps, device)
        euler = diffusers.EulerDiscreteScheduler.from_config(self.config, use_karras_sigmas=True)
        euler.set_timesteps(num_inference_steps)
        self.sigmas, self.timesteps = euler.sigmas, euler.timesteps


def record_samplers() -> list[dict]:
    kinds = {"ddim": diffusers.DDIMScheduler, "ddpm": diffusers.DDPMScheduler, "euler": diffusers.EulerDiscreteScheduler,
             "euler_a": diffusers.EulerAncestralDiscreteScheduler, "dpmpp_2m": diffusers.DPMSolverMultistepScheduler}  # fmt: skip
    new = ["euler_karras", "euler_a", "euler_a_karras", "dpmpp_2m", "dpmpp_2m_karras"]
    cases = [{"sampler": name, "scheduler": {}} for name in new]
    cases += [{"sampler": name, "scheduler": {"timestep_spacing": "linspace"}} for name in ("euler_a", "dpmpp_2m")]
    cases += [{"sampler": name, "scheduler": {"timestep_spacing": "trailing", "rescale_betas_zero_snr": True}} for name in kinds]
    pipeline = load_pipeline(MINI_SD)
    config = {key: value for key, value in pipeline.scheduler.config.items() if not key.startswith("_")}
    for index, case in enumerate(cases):
        name = case["sampler"]
        kind = AncestralOnKarras if name == "euler_a_karras" else kinds[name.removesuffix("_karras")]
        pipeline.scheduler = kind.from_config(config | case["scheduler"] | {"use_karras_sigmas": name.endswith("_karras")})
        picture = pipeline("tree", 32, 32, 7, guidance_scale=2, generator=torch.Generator().manual_seed(1)).images[0]
        golden[f"sampler {index}"] = torch.from_numpy(np.array(picture))
    return cases


FOLDER.mkdir(exist_ok=True)
record_dora()
record_lycoris("loha", algo="loha")
record_lycoris("lokr", algo="lokr")
record_lycoris("lokr-factor", algo="lokr", factor=3)
record_embedding()
record_losses()
cases = {"optimizer": record_optimizers(), "schedule": record_schedules(), "timesteps": record_timesteps(), "sampler": record_samplers()}
record_lycoris("dora-inputs", algo="lora", dora_wd=True, wd_on_output=False)
save(golden, "results")
(FOLDER / "cases.json").write_text(json.dumps({"captions": CAPTIONS, "adapted": ADAPTED} | cases, indent=1) + "\n")
