#include "nn/stored_weight.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <semaphore>

namespace burnish {
namespace {

std::string checkedHash(const at::Tensor& tensor, const fs::path& file, const std::string& name) {
    constexpr int64_t chunkValues = 32768; // In fp32 these stay in the cache, and on one thread.
    Hasher hasher;
    for (const at::Tensor& chunk : tensor.flatten().split(chunkValues)) {
        const at::Tensor widened = chunk.to(at::kFloat);
        if (!std::isfinite(widened.sum().item<double>()))
            throw badInput(
                concat(file, ": `", name, "` holds values that are not finite."),
                "Download the model again, or replace that component with a sound one, as with `model.text_encoder`.");
        hasher.add(bytesOf(widened));
    }
    return hasher.hex();
}

// Each waiting tensor takes RAM, so a reader that gets too far ahead waits. A small one is not worth a thread.
std::shared_future<std::string> startHashing(at::Tensor tensor, const fs::path& file, const std::string& name) {
    static std::counting_semaphore<3> freeThreads(3);
    const bool isSmall = tensor.numel() < 1 << 18;
    freeThreads.acquire();
    std::shared_future hash = std::async(isSmall ? std::launch::deferred : std::launch::async | std::launch::deferred,
                                         [=, values = std::move(tensor)]() mutable {
                                             const auto release = c10::make_scope_exit([] { freeThreads.release(); });
                                             return checkedHash(std::exchange(values, {}), file, name);
                                         })
                                  .share();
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

// The file is held open, so only writing into it can change what is read, and that changes its stamp.
at::Tensor StoredWeight::read() {
    const std::scoped_lock lock(m_mutex);
    const FileStamp before = stampOf(m_tensor.file);
    at::Tensor values = m_tensor.read().to(typeToKeep(m_tensor.type));
    if (!m_hash.valid()) {
        m_stamp = before;
        m_hash = startHashing(values, m_tensor.file, m_name);
    } else if (const std::string& first = m_hash.get();
               stampOf(m_tensor.file) != m_stamp && checkedHash(values, m_tensor.file, m_name) != first) {
        throw badInput(concat(m_tensor.file, " has changed since it was loaded."), "Put it back, then resume.");
    }
    return values;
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
