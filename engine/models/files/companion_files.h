#pragma once

#include "models/files/pipeline_loader.h"

// The components and tokenizers that go with a lone denoiser, which lie beside it or in ComfyUI's folders.
namespace burnish {

// The safetensors file with the first of these stems that is found, or else a quantised one. Empty if there is none.
fs::path findCompanion(const fs::path& file, const std::vector<std::string>& stems);

// The folder of a lone encoder's tokenizer. Empty if there is none.
fs::path findTokenizerNear(const fs::path& encoder, const TokenizerSpec& spec);

// Gives each text encoder the tokenizer that the settings name, or else the model's own, or else the published one.
void resolveTokenizers(Pipeline& pipeline);

// Writes their paths into its settings, so that a resumed run uses the same files.
void recordFoundFiles(Pipeline& pipeline);
// Relocates each missing companion file to one of the same name near the base model.
ModelSettings withMovedFiles(ModelSettings settings, const Pipeline& base);

// Its remedy names the published file of each of these components.
Error publishedFilesWanted(std::string problem, const std::vector<std::string>& names, const Pipeline& pipeline);

} // namespace burnish
