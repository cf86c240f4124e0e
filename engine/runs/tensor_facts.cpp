#include "runs/tensor_facts.h"

#include "formats/safetensors.h"
#include "runs/manifest.h"
#include "runs/tensor_reading.h"

namespace burnish {

std::vector<StoredTensor> listTensors(const fs::path& checkpoint) {
    std::vector<StoredTensor> tensors;
    for (const std::string name : {weightsName, averagesName, optimizerName})
        if (name == weightsName || isFile(checkpoint / name))
            std::ranges::move(describeTensors(SafetensorsFile(checkpoint / name).lazy()), std::back_inserter(tensors));
    return tensors;
}

std::vector<TensorFacts> examine(const std::vector<StoredTensor>& tensors, size_t bins) {
    std::vector<TensorFacts> facts;
    std::map<fs::path, LazyTensors> files;
    for (const StoredTensor& tensor : tensors) {
        if (!files.contains(tensor.file))
            files[tensor.file] = SafetensorsFile(tensor.file).lazy();
        facts.push_back(factsOf(files[tensor.file].at(tensor.name), bins));
    }
    return facts;
}

} // namespace burnish
