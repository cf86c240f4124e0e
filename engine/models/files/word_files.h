#pragma once

#include "formats/tensor_file.h"
#include "models/family.h"

// New words (textual inversion) in the files of other tools.
namespace burnish {

// Takes the embeddings out of a file's `tensors`, and gives them our names. They may be A1111's, alone or bundled with
// a LoRA, kohya's, OneTrainer's or diffusers'. One that the file does not name is named after the file.
LazyTensors takeWords(const TensorFile& file, LazyTensors& tensors, const Family* model);

// By token.
std::map<std::string, LazyTensors> wordsAmong(const LazyTensors& tensors);

// One word, as ComfyUI, A1111 and kohya read it.
void writeWordFile(const fs::path& file, const LazyTensors& word, Metadata metadata);

// A file for each word and each text encoder, as diffusers' own scripts write them.
void writeLearnedEmbeds(const fs::path& folder, const LazyTensors& tensors);

} // namespace burnish
