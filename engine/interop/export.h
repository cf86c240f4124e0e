#pragma once

#include "core/image.h"
#include "runs/base_model.h"

// Writes the files that other tools read.
namespace burnish {

enum class ExportFormat : std::uint8_t { Comfy, Kohya, Peft, Diffusers, SingleFile, Burn, Torch };

const std::map<std::string, ExportFormat>& exportFormats(); // By name.
bool isFolderFormat(ExportFormat format);
bool isSafetensorsFormat(ExportFormat format); // A single .safetensors file.

struct ExportRequest {
    std::string source;                   // A run, a checkpoint, a model, or a fine-tune from elsewhere.
    std::string model;                    // That fine-tune's base model, or the new path of a checkpoint's base.
    std::vector<std::string> assignments; // Overrides of the recipe's `model` keys.
    ExportFormat format = ExportFormat::Comfy;
    fs::path out;
    Precision precision = Precision::Auto; // fp16 for Comfy. For the others, each tensor's own.
    bool useEma = false;
    bool merge = false;
    bool overwrite = false;
    bool withCover = false;     // Also writes NAME.preview.png, which LoRA browsers show.
    std::optional<Image> cover; // In place of the checkpoint's sample.
};

// Holds one tensor at a time. Returns a sentence on what it wrote.
std::string exportTo(const ExportRequest& request, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
