#include "core/download.h"

#include "core/error.h"
#include "core/text.h"

#include <array>
#include <curl/curl.h>
#include <memory>

namespace burnish {
namespace {

constexpr long patienceSeconds = 60;

struct Transfer {
    uint64_t wanted = 0;
    const DownloadProgress* onProgress = nullptr;
    std::string bytes;
    std::exception_ptr abandonment; // It cannot be thrown through curl.
};

// A server may ignore the range, so the transfer is cut off once there is enough.
size_t receive(const char* data, size_t, size_t count, Transfer* transfer) {
    const size_t taken = std::min(count, transfer->wanted - transfer->bytes.size());
    transfer->bytes.append(data, taken);
    return taken;
}

int reportProgress(Transfer* transfer, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    try {
        (*transfer->onProgress)(transfer->bytes.size());
        return 0;
    } catch (...) {
        transfer->abandonment = std::current_exception();
        return 1;
    }
}

} // namespace

std::string downloadStart(const std::string& url, uint64_t count, const DownloadProgress& onProgress,
                          const std::string& remedy) {
    Transfer transfer{count, &onProgress};
    transfer.bytes.reserve(count);
    std::array<char, CURL_ERROR_SIZE> reason{};
    const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
    const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_RANGE, concat("0-", count - 1).c_str());
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, patienceSeconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, patienceSeconds);
    set(CURLOPT_ERRORBUFFER, reason.data());
    set(CURLOPT_WRITEFUNCTION, receive);
    set(CURLOPT_WRITEDATA, &transfer);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, reportProgress);
    set(CURLOPT_XFERINFODATA, &transfer);

    const CURLcode result = curl_easy_perform(curl.get());
    if (transfer.abandonment)
        std::rethrow_exception(transfer.abandonment);
    if (transfer.bytes.size() < count)
        throw failure(
            concat("Cannot download ", url, ": ", result == CURLE_OK ? "it is too short" : reason.data(), "."), remedy);
    return std::move(transfer.bytes);
}

} // namespace burnish
