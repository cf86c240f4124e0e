#include "nn/stored_weight.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "formats/stored_tensor.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>
#include <semaphore>

namespace burnish {
namespace {

Error notFinite(const fs::path& file, const std::string& name) {
    return badInput(
        concat(file, ": `", name, "` holds values that are not finite."),
        "Download the model again, or replace that component with a sound one, as with `model.text_encoder`.");
}

std::string checkedHash(const at::Tensor& tensor, const fs::path& file, const std::string& name) {
    constexpr int64_t chunkValues = 32768; // In fp32 these stay in the cache, and on one thread.
    Hasher hasher;
    for (const at::Tensor& chunk : tensor.flatten().split(chunkValues)) {
        const at::Tensor widened = chunk.to(at::kFloat);
        if (!std::isfinite(widened.sum().item<double>()))
            throw notFinite(file, name);
        hasher.add(bytesOf(widened));
    }
    return hasher.hex();
}

std::string checkedHash(const PackedValues& packed, const fs::path& file, const std::string& name) {
    if (!packed.isFinite())
        throw notFinite(file, name);
    Hasher hasher;
    hasher.add(concat(packed.packing.name(), " ", packed.packing.rotation)).add(bytesOf(packed.codes));
    if (packed.scales.defined())
        hasher.add(bytesOf(packed.scales));
    return hasher.hex();
}

// Each waiting tensor takes RAM, so a reader that gets too far ahead waits. A small one is not worth a thread, and one
// of several readers hashes for itself.
std::shared_future<std::string> startHashing(std::function<std::string()> hashValues, int64_t values) {
    static std::counting_semaphore<3> freeThreads(3);
    if (values < 1 << 18 || at::in_parallel_region()) {
        std::packaged_task<std::string()> task([&] { return hashValues(); });
        task();
        return task.get_future().share();
    }
    freeThreads.acquire();
    std::shared_future hash =
        std::async(std::launch::async | std::launch::deferred, [work = std::move(hashValues)]() mutable {
            const auto release = c10::make_scope_exit([] { freeThreads.release(); });
            return std::exchange(work, {})();
        }).share();
    if (hash.wait_for(std::chrono::seconds(0)) == std::future_status::deferred)
        hash.wait();
    return hash;
}

} // namespace

StoredWeight::StoredWeight(const WeightFiles& files, std::string name, const Shape& shape) : m_name(std::move(name)) {
    const std::string remedy = "Check that the config and the weights come from the same model.";
    const auto found = files.tensors.find(m_name);
    if (found == files.tensors.end())
        throw badInput(concat(files.path, " has no tensor `", m_name, "`."), remedy);
    m_tensor = found->second;
    const std::string subject = concat(m_tensor.file, ": `", m_name, "`");
    if (!m_tensor.unsupportedType.empty())
        throw unsupportedType(m_tensor.file, m_name, m_tensor.unsupportedType);
    if (shape.size() > 1 && shape.front() == 1 && m_tensor.shape == Shape(shape.begin() + 1, shape.end()))
        m_tensor = m_tensor.reshaped(shape); // llama.cpp's quantiser drops an outermost size of 1.
    if (shape.size() == 4 && m_tensor.shape.size() == 5)
        m_tensor = m_tensor.lastFrame(); // On a still image, a causal convolution's earlier frames meet only padding.
    if (m_tensor.shape != shape)
        throw badInput(concat(subject, " has the shape ", formatShape(m_tensor.shape), ", but the config calls for ",
                              formatShape(shape), "."),
                       remedy);
    if (!at::isFloatingType(m_tensor.type))
        throw badInput(subject + " holds integers.", "Use weights stored in fp32, fp16, bf16 or fp8.");
}

at::ScalarType StoredWeight::typeToKeep(at::ScalarType stored) {
    return stored == at::kHalf || stored == at::kBFloat16 ? stored : at::kFloat;
}

at::Tensor StoredWeight::read() {
    if (m_tensor.packed)
        return readPacked().decode().view(m_tensor.shape);
    const FileStamp before = stampOf(m_tensor.file);
    at::Tensor values = m_tensor.read().to(typeToKeep(m_tensor.type));
    check(before, [=, file = m_tensor.file, name = m_name] { return checkedHash(values, file, name); });
    return values;
}

PackedValues StoredWeight::readPacked() {
    const FileStamp before = stampOf(m_tensor.file);
    PackedValues values = m_tensor.packed->read();
    check(before, [=, file = m_tensor.file, name = m_name] { return checkedHash(values, file, name); });
    return values;
}

// The file is held open, so only writing into it can change what is read, and that changes its stamp.
void StoredWeight::check(const FileStamp& before, std::function<std::string()> hashValues) {
    const std::scoped_lock lock(m_mutex);
    if (!m_hash.valid()) {
        m_stamp = before;
        m_hash = startHashing(std::move(hashValues), m_tensor.values());
    } else if (const std::string& first = m_hash.get(); stampOf(m_tensor.file) != m_stamp && hashValues() != first) {
        throw badInput(concat(m_tensor.file, " has changed since it was loaded."), "Put it back, then resume.");
    }
}

void StoredWeight::readOnce() {
    if (wasRead())
        return;
    if (m_tensor.packed)
        readPacked();
    else
        read();
}

bool StoredWeight::wasRead() {
    const std::scoped_lock lock(m_mutex);
    return m_hash.valid();
}

std::string StoredWeight::hash() {
    const std::scoped_lock lock(m_mutex);
    return m_hash.get();
}

} // namespace burnish
