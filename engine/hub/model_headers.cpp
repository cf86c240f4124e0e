#include "hub/model_headers.h"

#include "core/text.h"
#include "formats/safetensors_limit.h"
#include "hub/download_plan.h"
#include "hub/hub_errors.h"
#include "hub/model_download.h"

#include <QTemporaryDir>
#include <bit>
#include <mutex>

namespace burnish {
namespace {

void downloadStart(const std::string& url, uint64_t bytes, File& file, const CancelCheck& checkCancelled) {
    downloadRange(
        url, 0, bytes, [&](uint64_t offset, std::string_view part) { file.write(offset, part); }, checkCancelled);
}

// Its first eight bytes are the length of its header. If they are nonsense, the file's reader will say so.
void downloadSafetensorsHeader(const std::string& url, uint64_t bytes, File& file, const CancelCheck& checkCancelled) {
    std::array<char, 8> length{};
    downloadRange(
        url, 0, std::min<uint64_t>(bytes, length.size()),
        [&](uint64_t offset, std::string_view part) { std::ranges::copy(part, length.data() + offset); },
        checkCancelled);
    const auto header = std::bit_cast<uint64_t>(length);
    downloadStart(url, std::min<uint64_t>(bytes, length.size() + (header <= maxSafetensorsHeaderBytes ? header : 0)),
                  file, checkCancelled);
    file.truncate(bytes);
}

// Its header states no length. The longest are those of text encoders, which list their vocabulary in about 6 MB.
void downloadGgufHeader(const std::string& url, uint64_t bytes, File& file, const CancelCheck& checkCancelled) {
    downloadStart(url, std::min<uint64_t>(bytes, 16'000'000), file, checkCancelled);
    file.truncate(bytes);
}

} // namespace

ModelHeaders::ModelHeaders(const ModelSettings& settings, const CancelCheck& checkCancelled) {
    for (const std::string& source : settings.sources())
        if (isHubId(source) && !isFetched(source))
            m_paths[source] = fetch(source, checkCancelled);
}

void ModelHeaders::addAdapter(const std::string& source, const CancelCheck& checkCancelled) {
    if (isHubFileId(source) && !isFetched(source))
        m_paths[source] = fetch(source, checkCancelled);
}

ModelHeaders::~ModelHeaders() = default;

Error ModelHeaders::withIds(const Error& error) const {
    const auto reword = [&](const std::string& text) {
        return m_folder ? QString::fromStdString(text).remove(m_folder->path() + '/').toStdString() : text;
    };
    return {error.kind(), reword(error.problem()), reword(error.remedy())};
}

fs::path ModelHeaders::fetch(const std::string& id, const CancelCheck& checkCancelled) {
    const FetchPlan plan = planFetch(id, checkCancelled);
    if (asciiLower(plan.id.file).ends_with(".ckpt"))
        throw badInput(concat(id, " is a .ckpt file, which has no header to plan from."),
                       "Name the model's .safetensors file, or download this one first.");
    if (!m_folder)
        m_folder = std::make_unique<QTemporaryDir>();
    if (!m_folder->isValid())
        throw failure(concat("Cannot make a temporary folder: ", m_folder->errorString().toStdString(), "."),
                      "Set TMPDIR to a folder that can be written to.");
    const fs::path root = fs::path(m_folder->path().toStdString()) / plan.id.repository;
    try {
        for (const HubFile& each : plan.files) {
            if (isFile(root / each.name)) // Two keys may name one model.
                continue;
            m_downloadBytes += each.bytes;
            createFolder((root / each.name).parent_path());
            File file(root / each.name, File::Mode::Replace);
            if (each.name.ends_with(".bin")) // A pickle has no header. Tensors that no file lists count as fp32.
                file.write(0, std::string_view("\x02\0\0\0\0\0\0\0{}", 10));
            else if (asciiLower(each.name).ends_with(".gguf"))
                downloadGgufHeader(plan.listing.urlOf(each.name), each.bytes, file, checkCancelled);
            else if (isWeightsFileName(each.name))
                downloadSafetensorsHeader(plan.listing.urlOf(each.name), each.bytes, file, checkCancelled);
            else
                downloadStart(plan.listing.urlOf(each.name), each.bytes, file, checkCancelled);
        }
    } catch (const DownloadFailure& cause) {
        throw explainFailure(plan.id, cause);
    }
    return plan.id.file.empty() ? root : root / plan.id.file;
}

std::shared_ptr<const ModelHeaders> sharedHeadersOf(const ModelSettings& settings, const CancelCheck& checkCancelled) {
    static std::mutex mutex;
    static std::vector<std::string> lastSources;
    static std::shared_ptr<const ModelHeaders> last;
    const std::scoped_lock lock(mutex);
    if (lastSources != settings.sources()) {
        last = std::make_shared<const ModelHeaders>(settings, checkCancelled);
        lastSources = settings.sources();
    }
    return last;
}

} // namespace burnish
