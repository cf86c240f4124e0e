#pragma once

#include "caption/captioner.h"
#include "formats/config_file.h"
#include "hub/model_download.h"
#include "nn/tokenizers/tokenizer_files.h"
#include "nn/weights.h"

namespace burnish {

// What a captioner that runs in this process is built from.
struct CaptionerFiles {
    ConfigFile config;
    WeightFiles weights;
    fs::path folder; // Of its tokenizer, its preprocessing or its tags.
    at::Device device = at::kCPU;
    Precision precision = Precision::Fp32;

    WeightReader reader() const { return {"captioner", weights, device}; }
};

// The text encoders on this machine that can caption, from their headers.
std::vector<fs::path> findQwen3VlEncoders(const fs::path& comfyFolder);

// `source` is a hub id, a folder as transformers or timm save it, a diffusers model whose text encoder is Qwen3-VL, or
// ComfyUI's file of that. What is missing is downloaded. No weight is read yet.
CaptionerFiles findCaptionerFiles(const std::string& source, const Notify& notify, const StageProgress& onProgress);

// `precision` may be `auto`.
std::unique_ptr<Captioner> loadCaptioner(CaptionerFiles files, at::Device device, Precision precision,
                                         const StageProgress& onProgress);

// Each is defined in a file of its own.
std::unique_ptr<Captioner> loadQwen3Vl(const CaptionerFiles& files);
std::unique_ptr<Captioner> loadSmolVlm(const CaptionerFiles& files);
std::unique_ptr<Captioner> loadWdTagger(const CaptionerFiles& files);

} // namespace burnish
