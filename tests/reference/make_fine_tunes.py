"""Writes tests/fixtures/fine-tunes: what other tools save for the tiny models, and what they make of it."""

import shutil

import torch
from common import ROOT, Sample, generate_with_diffusers, load_pipeline
from diffusers.utils import convert_state_dict_to_kohya
from golden import save
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict

GOLDEN = ROOT / "tests/golden"
OUT = ROOT / "tests/fixtures/fine-tunes"
SAMPLE = Sample("water", "ddim", 4, 2.0, 1, 16, 16)
UNET = {"r": 3, "lora_alpha": 2, "target_modules": ["to_q", "to_out.0", "conv1", "proj_in"], "init_lora_weights": False}
TEXT = {"r": 2, "lora_alpha": 2, "target_modules": ["v_proj"], "init_lora_weights": False}


def fresh():
    torch.manual_seed(0)
    return load_pipeline(GOLDEN / "tiny-sd1/model")


def generate(pipeline) -> torch.Tensor:
    return torch.from_numpy(generate_with_diffusers(pipeline, SAMPLE))


def save_peft() -> torch.Tensor:
    pipeline = fresh()
    config = LoraConfig(**UNET, rank_pattern={"conv1": 2}, alpha_pattern={"to_q": 5}, use_rslora=True)
    get_peft_model(pipeline.unet, config).save_pretrained(OUT / "peft")
    (OUT / "peft/README.md").unlink()
    settings = OUT / "peft/adapter_config.json"
    settings.write_text(settings.read_text().replace(str(ROOT), ""))
    return generate(pipeline)


def save_diffusers() -> torch.Tensor:
    pipeline = fresh()
    layers = {}
    for name, config in (("unet", LoraConfig(**UNET)), ("text_encoder", LoraConfig(**TEXT))):
        getattr(pipeline, name).add_adapter(config)
        layers[f"{name}_lora_layers"] = get_peft_model_state_dict(getattr(pipeline, name))
        layers[f"{name}_lora_adapter_metadata"] = config.to_dict() | {"base_model_name_or_path": None}
    pipeline.save_lora_weights(OUT / "diffusers", **layers)
    return generate(pipeline)


def save_kohya() -> torch.Tensor:
    """diffusers' converter gives every LoRA its rank as alpha."""
    pipeline = fresh()
    pipeline.unet.add_adapter(LoraConfig(**{**UNET, "lora_alpha": UNET["r"]}))
    tensors = {f"unet.{name}": each for name, each in get_peft_model_state_dict(pipeline.unet).items()}
    save(convert_state_dict_to_kohya(tensors), OUT / "kohya.safetensors")
    return generate(pipeline)


def save_training() -> dict[str, torch.Tensor]:
    """A script's checkpoint after 3 steps. Returns what its optimiser makes of one more, with gradients of 0.5."""
    unet = fresh().unet
    wrapped = torch.nn.DataParallel(unet)
    trained = {name: each for name, each in unet.named_parameters() if name.startswith("conv_")}
    optimizer = torch.optim.AdamW(unet.parameters(), lr=0.01, betas=(0.8, 0.9), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)

    def step(gradient) -> None:
        for each in trained.values():
            each.grad = gradient(each)
        optimizer.step()
        schedule.step()

    for _ in range(3):
        step(torch.randn_like)
    averages = {name: each + 0.25 if name in trained else each for name, each in unet.state_dict().items()}
    scaler = torch.amp.GradScaler("cpu", init_scale=1024).state_dict()
    state = {"optimizer": optimizer.state_dict(), "scheduler": schedule.state_dict(), "scaler": scaler}
    torch.save({"model": wrapped.state_dict(), **state}, OUT / "training.pt")
    torch.save({name: averages[name] for name in trained}, OUT / "training-ema.pt")
    torch.save({"model": {}, **state}, OUT / "empty.pt")
    step(lambda each: torch.full_like(each, 0.5))
    return {f"next/unet.{name}": each.detach() for name, each in trained.items()}


def save_orders() -> None:
    """Two weights of one shape, which the optimiser is given as the state dict lists them, and the other way round."""
    for name, direction in (("in-order.pt", 1), ("out-of-order.pt", -1)):
        trained = {name: each for name, each in fresh().unet.named_parameters() if name.startswith("down_blocks.0") and name.endswith(("attn1.to_v.weight", "attn1.to_out.0.weight"))}
        optimizer = torch.optim.AdamW(list(trained.values())[::direction], lr=0.01)
        for _ in range(10):
            for each in trained.values():
                each.grad = torch.randn_like(each)
            optimizer.step()
        torch.save({"model": {name: each.detach() for name, each in trained.items()}, "optimizer": optimizer.state_dict()}, OUT / name)


def save_embeddings() -> None:
    """As A1111 saves one today, as its first versions did, and as diffusers' script does without safetensors."""
    vectors = torch.arange(16.0).view(2, 8) / 100
    rest = {"name": "zxy", "step": 500, "sd_checkpoint": "6ce0161689", "sd_checkpoint_name": "v1-5-pruned-emaonly"}
    torch.save({"string_to_token": {"*": 265}, "string_to_param": {"*": torch.nn.Parameter(vectors)}, **rest}, OUT / "a1111.pt")
    torch.save({"string_to_token": {"*": torch.tensor(265)}, "string_to_param": torch.nn.ParameterDict({"*": vectors})}, OUT / "ldm.pt")
    torch.save({"<cat-toy>": vectors}, OUT / "cat.bin")


shutil.rmtree(OUT, ignore_errors=True)
OUT.mkdir()
images = {"peft": save_peft(), "diffusers": save_diffusers(), "kohya.safetensors": save_kohya()}
save(images | save_training(), OUT / "expected.safetensors")
save_orders()
save_embeddings()
