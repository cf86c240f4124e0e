#pragma once

#include "formats/packed_tensor.h"
#include "formats/weight_files.h"

#include <future>

namespace burnish {

// A base model's tensor in its file. Its first read is hashed, and checked for values that are not finite, on another
// thread. The hash is of the values in fp32, whatever their type in the file, or else of the codes that it holds.
class StoredWeight {
public:
    // Refuses a tensor that is missing, or of another shape. It reads no value.
    StoredWeight(const WeightFiles& files, std::string name, const Shape& shape);

    static at::ScalarType typeToKeep(at::ScalarType stored);

    const LazyTensor& inFile() const { return m_tensor; }
    // In the type to keep, or decoded to fp32. A first read must stay unchanged, and a later one throws if the file's
    // values have changed.
    at::Tensor read();
    PackedValues readPacked(); // Likewise, if inFile() is packed.
    void readOnce();           // For the hash, unless it has been read.
    bool wasRead();
    // Only after a read. It waits for the check, and throws what that has found.
    std::string hash();

private:
    // Starts the hash of a first read, or compares that of a later one.
    void check(const FileStamp& before, std::function<std::string()> hashValues);

    std::string m_name;
    LazyTensor m_tensor;
    std::mutex m_mutex;
    FileStamp m_stamp; // At the first read.
    std::shared_future<std::string> m_hash;
};

} // namespace burnish
