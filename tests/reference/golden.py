"""Records what diffusers, transformers and PEFT compute for one model, for tests/ to compare with."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from common import Sample, chunked_states, generate_with_diffusers, load_pipeline
from diffusers import DDPMScheduler
from diffusers.optimization import get_scheduler
from peft import LoraConfig, inject_adapter_in_model
from safetensors.torch import save_file

Tensors = dict[str, torch.Tensor]

TEXTS = [
    "a photo of a cat",
    "",
    "   odd \t spacing\n\u00a0here\u3000\u2003 ",
    "What?! It's a dog's life... (really), I'd say; we'll, they've, I'm, you're, don't",
    "Café CRÈME brûlée, Straße",
    "cafe\u0301 decomposed a\u0308\u0323",
    "İstanbul ΟΔΟΣ ǅ ẞ",
    "水, water 漢字かな 한글",
    "1234 3.14 ½ ² Ⅳ x2y",
    "🙂 👩‍🚀 \u200b\ufeff\u00ad end",
    "'s ''s !'s '' 'T ’s “quoted” — dash",
    "a<|endoftext|>b <|startoftext|>",
    "wow!! a!b !",
    "&amp; <b>x</b> a_b-c/d\\e \x1c\x7f\x85",
    "aaaaaaaaaaaaaaa ininininin",
    "far too long " * 40,
]
CAPTIONS = ["a photo of a cat", "water", ""]
STEPS = 10

FULL = {
    "groups": [
        {"name": "unet", "method": "full", "match": "unet.*", "lr": 1e-3},
        {"name": "text", "method": "full", "match": "text_encoder.*", "lr": 3e-4},
    ],
    "optimizer": {"weight_decay": 0.1, "clip": 1.0, "epsilon": 1e-6},
    "schedule": {"name": "cosine", "warmup": 2},
}
UNET_ADAPTED = ["to_q", "to_k", "to_v", "to_out.0", "proj_in", "conv1", "conv_shortcut", "downsamplers.0.conv"]
TEXT_ADAPTED = ["q_proj", "v_proj", "fc1"]
LORA = {
    "groups": [
        {"name": "unet", "match": [f"unet.*.{name}" for name in UNET_ADAPTED], "rank": 4, "alpha": 2, "lr": 1e-3},
        {"name": "text", "match": [f"text_encoder.*.{name}" for name in TEXT_ADAPTED], "rank": 2, "alpha": 6, "lr": 5e-4},
    ],
    "optimizer": {"weight_decay": 0.01, "clip": 0.02, "epsilon": 1e-8},
    "schedule": {"name": "constant", "warmup": 3},
}


def token_ids(pipeline, texts: list[str]) -> torch.Tensor:
    return pipeline.tokenizer(texts, padding="max_length", truncation=True, return_tensors="pt").input_ids


@torch.no_grad()
def record_networks(pipeline) -> Tensors:
    states = pipeline.text_encoder(token_ids(pipeline, CAPTIONS), output_hidden_states=True)
    text = states.last_hidden_state
    latents = torch.randn(len(CAPTIONS), pipeline.unet.config.in_channels, 10, 7)  # Sides that do not halve evenly.
    times = torch.tensor([999.0, 420.5, 0.0])
    pixels = torch.rand(1, 3, 32, 24) * 2 - 1
    encoding = pipeline.vae.encode(pixels)
    scale = pipeline.vae.config.scaling_factor
    return {
        "ids": token_ids(pipeline, TEXTS),
        "text": text,
        "text_skip_2": pipeline.text_encoder.final_layer_norm(states.hidden_states[-2]),
        "text_long": chunked_states(pipeline, TEXTS[-1]),
        "latents": latents,
        "times": times,
        "prediction": pipeline.unet(latents, times, text).sample,
        "pixels": pixels,
        "encoding": (encoding.latents if "latents" in encoding else encoding.latent_dist.mean) * scale,
        "decoded": pipeline.vae.decode(latents[:1] / scale).sample,
    }


def trained_parameters(pipeline, recipe: dict) -> list[Tensors]:
    """For each group, its parameters under Burnish's names."""
    groups = []
    for group, component, adapted in zip(recipe["groups"], ("unet", "text_encoder"), (UNET_ADAPTED, TEXT_ADAPTED)):
        network = getattr(pipeline, component).requires_grad_(recipe is FULL)
        if recipe is LORA:  # With B away from zero, so that A has a gradient from the start.
            config = LoraConfig(r=group["rank"], lora_alpha=group["alpha"], target_modules=adapted, init_lora_weights=False)
            inject_adapter_in_model(config, network)
        named = ((f"{component}.{name.replace('.default', '')}", each) for name, each in network.named_parameters())
        groups.append({name: each for name, each in named if each.requires_grad})
    return groups


def record_training(pipeline, recipe: dict) -> Tensors:
    groups = trained_parameters(pipeline, recipe)
    parameters = groups[0] | groups[1]
    settings = recipe["optimizer"]
    optimizer = torch.optim.AdamW(
        [{"params": list(tensors.values()), "lr": group["lr"]} for tensors, group in zip(groups, recipe["groups"])],
        weight_decay=settings["weight_decay"],
        eps=settings["epsilon"],
    )
    schedule = {"cosine": "cosine", "constant": "constant_with_warmup"}[recipe["schedule"]["name"]]
    lr_scheduler = get_scheduler(schedule, optimizer, num_warmup_steps=recipe["schedule"]["warmup"], num_training_steps=STEPS)
    noising = DDPMScheduler.from_config(pipeline.scheduler.config)

    shape = (STEPS, len(CAPTIONS), 4, 8, 8)
    record = {"latents": torch.randn(shape), "noise": torch.randn(shape), "times": torch.randint(1000, shape[:2])}
    if recipe is LORA:
        record |= {f"start/{name}": each.detach().clone() for name, each in parameters.items()}
    losses = []
    for latents, noise, times in zip(record["latents"], record["noise"], record["times"]):
        text = pipeline.text_encoder(token_ids(pipeline, CAPTIONS)).last_hidden_state
        prediction = pipeline.unet(noising.add_noise(latents, noise, times), times, text).sample
        target = noise if noising.config.prediction_type == "epsilon" else noising.get_velocity(latents, noise, times)
        loss = torch.nn.functional.mse_loss(prediction, target)
        loss.backward()
        if not losses:
            record |= {f"gradient/{name}": each.grad.clone() for name, each in parameters.items()}
        losses.append(loss.item())
        norm = torch.nn.utils.clip_grad_norm_(parameters.values(), settings["clip"])
        optimizer.step()
        lr_scheduler.step()
        optimizer.zero_grad()
    print(f"  last gradient norm {norm:.3f}, clipped at {settings['clip']}", flush=True)
    return record | {"losses": torch.tensor(losses)} | {f"end/{name}": each.detach() for name, each in parameters.items()}


def save(tensors: Tensors, path: Path) -> None:
    save_file({name: tensor.clone().contiguous() for name, tensor in tensors.items()}, path)


@torch.no_grad()
def record_sdxl(pipeline) -> Tensors:
    text, _, pooled, _ = pipeline.encode_prompt(CAPTIONS, do_classifier_free_guidance=False)
    latents, times = torch.randn(len(CAPTIONS), 4, 10, 7), torch.tensor([999.0, 420.5, 0.0])
    frame = pipeline._get_add_time_ids((600, 400), (30, 2), (20, 14), torch.float32, pooled.shape[1]).repeat(len(CAPTIONS), 1)
    prediction = pipeline.unet(latents, times, text, added_cond_kwargs={"text_embeds": pooled, "time_ids": frame}).sample
    return {"text": text, "pooled": pooled, "latents": latents, "times": times, "prediction": prediction}


def record_model(model: Path, folder: Path, samples: list[Sample], recipe: dict | None) -> None:
    torch.manual_seed(1)
    folder.mkdir(parents=True, exist_ok=True)
    pipeline = load_pipeline(model)
    if hasattr(pipeline, "text_encoder_2"):
        save(record_sdxl(pipeline), folder / "sdxl.safetensors")
    elif hasattr(pipeline, "text_encoder"):
        save(record_networks(pipeline), folder / "networks.safetensors")
    images = {str(index): torch.from_numpy(generate_with_diffusers(pipeline, each)) for index, each in enumerate(samples)}
    save(images, folder / "samples.safetensors")
    if recipe:
        save(record_training(pipeline, recipe), folder / "training.safetensors")
    inputs = {"texts": TEXTS, "captions": CAPTIONS, "samples": [asdict(each) for each in samples], "recipe": recipe}
    (folder / "inputs.json").write_text(json.dumps(inputs, indent=1) + "\n")
