#pragma once

#include "core/error.h"
#include "formats/comfy_quant.h"
#include "formats/npy.h"
#include "formats/tensor_file.h"

#include <stdexcept>

// What must hold for any bytes at all, for the property tests and the fuzzers. A broken promise is a std::logic_error.
namespace burnish::testing {

inline void require(bool isKept, const char* promise) {
    if (!isKept)
        throw std::logic_error(promise);
}

inline void readAndCheck(const LazyTensor& lazy) {
    require(!nameOfType(lazy.type).empty(), "a type has a name");
    if (lazy.bytes() > 1 << 20)
        return;
    const at::Tensor tensor = lazy.read();
    require(tensor.sizes() == lazy.shape && tensor.scalar_type() == lazy.type && tensor.is_contiguous(),
            "a tensor is as it was announced");
}

inline void readAllOfTensorFile(const fs::path& path) {
    const TensorFile file(path);
    const auto fitsWeight = [&](const std::string& name, const LazyTensor& tensor) {
        return file.weights.contains(name) && file.weights.at(name).shape == tensor.shape;
    };
    for (const auto& [name, weight] : file.weights)
        readAndCheck(weight);
    for (const auto& [name, average] : file.averages) {
        require(file.weights.empty() || fitsWeight(name, average), "an average fits its weight");
        readAndCheck(average);
    }
    if (!file.optimizer)
        return;
    require(file.optimizer->moments.empty() != file.optimizer->ambiguity.empty(), "there are moments or a doubt");
    for (const auto& [name, moments] : file.optimizer->moments) {
        require(fitsWeight(name, moments.mean) && fitsWeight(name, moments.meanSquare), "moments fit their weight");
        readAndCheck(moments.mean);
        readAndCheck(moments.meanSquare);
    }
}

inline void readAllOfSafetensors(const fs::path& path) {
    for (const auto& [name, tensor] : SafetensorsFile(path).lazy())
        readAndCheck(tensor);
    readAllOfTensorFile(path);
    for (const auto& [name, tensor] : applyQuantisation(TensorFile(path).weights))
        readAndCheck(tensor);
}

inline void readAllOfNpy(const fs::path& path) {
    readAndCheck(readNpy(path));
}

using Reader = void (*)(const fs::path&);

// False if the file is refused, as bad input that names it and has a remedy.
inline bool isAccepted(Reader read, const fs::path& path) {
    try {
        read(path);
        return true;
    } catch (const Error& error) {
        require(error.isBadInput() && error.problem().find(path) != std::string::npos && !error.remedy().empty(),
                error.what());
        return false;
    }
}

} // namespace burnish::testing
