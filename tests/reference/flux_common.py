"""Running diffusers' FLUX pipelines as Burnish's options describe a job."""

import inspect
from collections.abc import Callable
from pathlib import Path

import diffusers
import numpy as np
import torch
from common import Sample
from diffusers.loaders import lora_pipeline


def generate_with_flux(pipeline: diffusers.DiffusionPipeline, sample: Sample, **more: object) -> np.ndarray:
    if sample.negative and isinstance(pipeline, diffusers.Flux2KleinPipeline):
        more["negative_prompt_embeds"] = pipeline.encode_prompt(sample.negative)[0]
    elif sample.negative:
        more |= {"negative_prompt": sample.negative, "true_cfg_scale": sample.guidance}
    size = {"width": sample.width, "height": sample.height}
    generator = torch.Generator().manual_seed(sample.seed)
    return np.array(pipeline(prompt=sample.prompt, num_inference_steps=sample.steps, guidance_scale=sample.guidance, generator=generator, **size, **more).images[0])


def resized(converter: Callable, config: dict) -> Callable:
    """diffusers' converters for FLUX.1 have its width and depth written into them."""
    width = config["num_attention_heads"] * config["attention_head_dim"]
    source = inspect.getsource(inspect.getmodule(converter))
    numbers = {"3072": width, "12288": 4 * width, "range(19)": f"range({config['num_layers']})", "range(38)": f"range({config['num_single_layers']})"}
    for published, own in numbers.items():
        source = source.replace(published, str(own))
    scope = dict(vars(inspect.getmodule(converter)))
    exec(source, scope)
    return scope[converter.__name__]


def load_lora(pipeline: diffusers.DiffusionPipeline, path: Path) -> None:
    published = lora_pipeline._convert_kohya_flux_lora_to_diffusers
    lora_pipeline._convert_kohya_flux_lora_to_diffusers = resized(published, pipeline.transformer.config)
    pipeline.load_lora_weights(str(path))
    lora_pipeline._convert_kohya_flux_lora_to_diffusers = published
