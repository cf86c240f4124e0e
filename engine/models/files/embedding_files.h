#pragma once

#include "formats/tensor_file.h"
#include "models/family.h"

// Textual inversion embeddings in the files of other tools.
namespace burnish {

// Takes the embeddings out of a file's `tensors`, and gives them our names. They may be A1111's, alone or bundled with
// a LoRA, kohya's, OneTrainer's or diffusers', whatever the file is called. One that the file does not name is named
// after the file.
LazyTensors extractEmbeddings(const TensorFile& file, LazyTensors& tensors, const Family* model);

// The metadata of a file of adapters lists the embeddings that were trained with them, with commas between.
inline constexpr const char* embeddingsKey = "burnish.words";
std::vector<std::string> embeddingsListedIn(const Metadata& metadata);
// Each lies beside that file: a.safetensors has a.<token>.safetensors.
fs::path embeddingFileBeside(const fs::path& file, const std::string& token);

// Those that lie beside a file, or in a folder, named as A1111 bundles them.
LazyTensors readEmbeddingsBeside(const TensorFile& file);
LazyTensors learnedEmbedsIn(const fs::path& folder);

// By token.
std::map<std::string, LazyTensors> embeddingsByToken(const LazyTensors& tensors);

// One embedding, as ComfyUI, A1111 and kohya read it.
void writeEmbeddingFile(const fs::path& file, const LazyTensors& embedding, Metadata metadata);

// A file for each embedding and each text encoder, as diffusers' own scripts write them.
void writeLearnedEmbeds(const fs::path& folder, const LazyTensors& tensors, const Metadata& metadata);

} // namespace burnish
