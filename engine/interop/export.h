#pragma once

#include "runs/base_model.h"

// Writes the files that other tools read.
namespace burnish {

enum class ExportFormat : std::uint8_t { Comfy, Kohya, Peft, Diffusers, SingleFile, Burn, Torch };

const std::map<std::string, ExportFormat>& exportFormats(); // By name.
bool isFolderFormat(ExportFormat format);
bool isSafetensorsFormat(ExportFormat format); // One such file, and no folder.

struct ExportRequest {
    std::string source;                   // A run, a checkpoint, a model, or a fine-tune from elsewhere.
    std::string model;                    // The base of such a fine-tune, or the new place of a checkpoint's.
    std::vector<std::string> assignments; // To the recipe, for its `model` keys.
    ExportFormat format = ExportFormat::Comfy;
    fs::path out;
    Precision precision = Precision::Auto; // fp16 for Comfy. For the others, each tensor's own.
    bool useEma = false;
    bool merge = false;
    bool overwrite = false;
};

// Holds one tensor at a time. Returns a sentence on what it wrote.
std::string exportTo(const ExportRequest& request, const Notify& notify, const StageProgress& onProgress);

} // namespace burnish
