#pragma once

#include "formats/tensor_file.h"
#include "recipe/family_spec.h"

namespace burnish {

// Which model a LoRA or an embedding was made for, by the names and sizes of its layers.
class AdapterOrigin {
public:
    // `tensors` are the file's, with our names for its embeddings.
    AdapterOrigin(const LazyTensors& tensors, const Metadata& metadata);

    bool rulesOut(const FamilySpec& family) const;
    // To one who tried it on a model of that family. It is a sentence after a space, or empty if nothing is known.
    std::string describe(const FamilySpec& family) const;
    std::string statedArchitecture() const; // Likewise, by its metadata alone.

private:
    std::vector<std::string> m_models; // One of these: each is the id of a family, or the title of another model.
    std::string m_architecture;        // As its metadata states it.
};

} // namespace burnish
