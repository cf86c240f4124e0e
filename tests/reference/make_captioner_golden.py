"""Writes tests/golden/captioners: a tiny random SmolVLM, Qwen3-VL and WD tagger, with what transformers and timm make of three images."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import skimage.data
import timm
import torch
import transformers as hf
from captioners import SMOL_VLM, Peer
from common import ROOT
from PIL import Image
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

INSTRUCTION, MAX_TOKENS = "Describe the 12 things in this image.", 40
WORDS = "a dog and a cat sit on the red sofa in a bright room with two small green plants near the open window describe this image user assistant"
QWEN_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
QWEN_TEMPLATE = "<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|>{{ messages[0].content[1].text }}<|im_end|>\n<|im_start|>assistant\n{{ '' }}"


def small_tokenizer(special: list[str], splits: pre_tokenizers.PreTokenizer, **roles: str) -> hf.PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = splits, decoders.ByteLevel()
    tokenizer.train_from_iterator([" " + WORDS], trainers.BpeTrainer(special_tokens=special, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False))
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **roles)


def randomise(network: torch.nn.Module) -> torch.nn.Module:
    """Every layer keeps its input's scale, so that a fault in any of them changes the tokens."""
    torch.manual_seed(1)
    for name, tensor in network.named_parameters():
        is_scale = "norm" in name and name.endswith("weight") and name != "model.language_model.norm.weight"  # Or a tied head would repeat its input.
        is_matrix = tensor.dim() > 1 and "pos" not in name
        tensor.data = torch.randn_like(tensor) * (1.5 / tensor[0].numel() ** 0.5 if is_matrix else 0.4) + is_scale * (4 if "q_norm" in name else 1)
    return network.to(torch.bfloat16)


def write_smol_vlm(folder: Path) -> None:
    places = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
    special = ["<|im_start|>", "<|im_end|>", "<global-img>", *places, "<fake_token_around_image>", "<image>", "<end_of_utterance>"]
    splits = pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)])
    tokenizer = small_tokenizer(special, splits, pad_token="<|im_end|>")
    config = hf.Idefics3Config(
        vision_config={"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32, "patch_size": 4},
        text_config={"model_type": "llama", "vocab_size": len(tokenizer), "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 1000},
        image_token_id=special.index("<image>"), scale_factor=2, pad_token_id=1, tie_word_embeddings=False)
    model = randomise(hf.Idefics3ForConditionalGeneration(config))
    model.generation_config.eos_token_id = special.index("<end_of_utterance>")
    model.save_pretrained(folder)
    images = hf.Idefics3ImageProcessor(size={"longest_edge": 96}, max_image_size={"longest_edge": 32})
    hf.Idefics3Processor(images, tokenizer, image_seq_len=16, chat_template=hf.AutoProcessor.from_pretrained(SMOL_VLM).chat_template).save_pretrained(folder)
    images.save_pretrained(folder)


def write_qwen3_vl(folder: Path, vision: dict, text: dict) -> None:
    tokenizer = small_tokenizer(QWEN_TOKENS, hf.Qwen2Tokenizer().backend_tokenizer.pre_tokenizer, pad_token="<|endoftext|>")
    ids = dict(zip(QWEN_TOKENS, tokenizer.convert_tokens_to_ids(QWEN_TOKENS)))
    config = hf.Qwen3VLConfig(
        vision_config={"out_hidden_size": 32, **vision}, text_config={"vocab_size": len(tokenizer), "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2, **text},
        image_token_id=ids["<|image_pad|>"], video_token_id=ids["<|video_pad|>"], vision_start_token_id=ids["<|vision_start|>"], vision_end_token_id=ids["<|vision_end|>"], tie_word_embeddings=True)
    model = randomise(hf.Qwen3VLForConditionalGeneration(config))
    model.generation_config.eos_token_id = [ids["<|im_end|>"], ids["<|endoftext|>"]]
    model.save_pretrained(folder)
    images = hf.Qwen2VLImageProcessor(patch_size=config.vision_config.patch_size, image_mean=[0.5] * 3, image_std=[0.5] * 3, size={"shortest_edge": 256**2, "longest_edge": 1024**2})
    hf.Qwen3VLProcessor(images, tokenizer, hf.Qwen3VLVideoProcessor(), chat_template=QWEN_TEMPLATE).save_pretrained(folder)


def write_tagger(folder: Path, **sizes: int) -> torch.nn.Module:
    arguments = {"class_token": False, "global_pool": "avg", "fc_norm": False, "act_layer": "gelu_tanh", **sizes}
    tags = [("general", 9), ("^_^", 0), *((f"tag_number_{number}", 0) for number in range(20)), ("some_character_(series)", 4)]
    network = randomise(timm.create_model("vit_base_patch16_224", num_classes=len(tags), **arguments)).eval()
    folder.mkdir(parents=True)
    save_file(network.state_dict(), folder / "model.safetensors")
    timm.models._hub.save_config_for_hf(network, folder / "config.json", model_args=arguments)
    (folder / "selected_tags.csv").write_text("tag_id,name,category,count\n" + "".join(f"{row},{name},{category},1\n" for row, (name, category) in enumerate(tags)))
    return network.float()


@torch.no_grad()
def tag_probabilities(network: torch.nn.Module, image: Path) -> list[float]:
    """Prepared as sd-scripts prepares an image that is larger than the network's."""
    bgr = cv2.imread(str(image))
    margins = [((max(bgr.shape[:2]) - side) // 2, (max(bgr.shape[:2]) - side + 1) // 2) for side in bgr.shape[:2]]
    square = cv2.resize(np.pad(bgr, [*margins, (0, 0)], constant_values=255), network.patch_embed.img_size, interpolation=cv2.INTER_AREA)
    return network(torch.from_numpy(square).permute(2, 0, 1)[None] / 127.5 - 1).sigmoid()[0].tolist()


if __name__ == "__main__":
    golden = ROOT / "tests/golden/captioners"
    shutil.rmtree(golden, ignore_errors=True)
    write_smol_vlm(golden / "smol-vlm")
    write_qwen3_vl(golden / "qwen3-vl",
                   {"hidden_size": 16, "intermediate_size": 32, "depth": 3, "num_heads": 2, "patch_size": 8, "num_position_embeddings": 25, "deepstack_visual_indexes": [0, 1]},
                   {"num_hidden_layers": 3, "head_dim": 16, "rope_parameters": {"rope_type": "default", "rope_theta": 1000, "mrope_section": [4, 2, 2], "mrope_interleaved": True}})
    tagger = write_tagger(golden / "tagger", img_size=32, patch_size=8, embed_dim=16, depth=2, num_heads=2)
    images = []
    for name, photograph, size in (("square.png", skimage.data.coffee(), (48, 48)), ("tall.png", skimage.data.astronaut(), (37, 64)), ("wide.png", skimage.data.chelsea(), (61, 19))):
        Image.fromarray(photograph).resize(size).save(golden / name)
        images.append(golden / name)
    expected = {"instruction": INSTRUCTION, "max_tokens": MAX_TOKENS, "tagger": [tag_probabilities(tagger, each) for each in images]}
    for name in ("smol-vlm", "qwen3-vl"):
        peer = Peer(golden / name)
        expected[name] = [peer.tokens([each], INSTRUCTION, MAX_TOKENS)[0] for each in images]
        expected[f"{name}-text"] = [peer.processor.decode(each, skip_special_tokens=True) for each in expected[name]]
        for unused in ("chat_template.jinja", "generation_config.json", "processor_config.json", "tokenizer_config.json"):
            (golden / name / unused).unlink()
        (golden / name / "tokenizer.json").write_text(json.dumps(json.loads((golden / name / "tokenizer.json").read_text())) + "\n")
    (golden / "expected.json").write_text(json.dumps(expected) + "\n")
