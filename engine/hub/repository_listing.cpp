#include "hub/repository_listing.h"

#include "core/error.h"
#include "core/text.h"
#include "formats/json_file.h"
#include "hub/hub_environment.h"

#include <QByteArray>
#include <algorithm>

namespace burnish {
namespace {

using nlohmann::json;

constexpr int maxPages = 100;
constexpr const char* invalidAnswer = "its answer is not that of a model hub";

std::string escaped(const std::string& text, const char* exclude = "") {
    return QByteArray::fromStdString(text).toPercentEncoding(exclude).toStdString();
}

json parseAnswer(const TextPage& page) {
    try {
        return parseJson(page.text, {});
    } catch (const Error&) {
        throw DownloadFailure(invalidAnswer);
    }
}

std::string licenceIn(const json& model) {
    if (const json::json_pointer customName("/cardData/license_name");
        model.contains(customName) && model.at(customName).is_string())
        return model.at(customName); // Its tag then says only "other".
    constexpr std::string_view prefix = "license:";
    for (const std::string& tag : model.value("tags", std::vector<std::string>()))
        if (tag.starts_with(prefix))
            return tag.substr(prefix.size());
    return {};
}

HubFile fileIn(const json& entry) {
    const bool isLfs = entry.contains("lfs") && entry.at("lfs").is_object();
    const std::string checksum = (isLfs ? entry.at("lfs") : entry).at("oid");
    const bool isValid =
        checksum.size() == (isLfs ? 64 : 40) && checksum.find_first_not_of("0123456789abcdef") == std::string::npos;
    return {entry.at("path"), entry.at("size"), isValid ? checksum : ""};
}

void addFiles(HubListing& listing, const json& entries) {
    for (const json& entry : entries)
        if (entry.at("type") == "file" && isPlainRelativePath(entry.at("path").get<std::string>()))
            listing.files[entry.at("path")] = fileIn(entry);
}

std::string fileUrl(const std::string& repository, const std::string& revision, const std::string& name) {
    return concat(hubEndpoint(), "/", repository, "/resolve/", escaped(revision), "/", escaped(name, "/"));
}

// Reads a file's X-Repo-Commit, since a mirror's model info may be stale. Uses the largest file, since a gated model's
// README is public.
std::string commitOf(const HubListing& listing, const std::string& revision, const CancelCheck& checkCancelled) {
    const auto largest =
        std::ranges::max_element(listing.files, {}, [](const auto& each) { return each.second.bytes; });
    if (largest == listing.files.end())
        throw DownloadFailure("it has no files");
    std::string commit =
        downloadHeader(fileUrl(listing.repository, revision, largest->first), "X-Repo-Commit", checkCancelled);
    if (!isCommit(commit))
        throw DownloadFailure(invalidAnswer);
    return commit;
}

} // namespace

std::string HubListing::urlOf(const std::string& name) const {
    return fileUrl(repository, commit, name);
}

HubListing downloadListing(const std::string& repository, const std::string& revision,
                           const CancelCheck& checkCancelled) {
    const std::string api = concat(hubEndpoint(), "/api/models/", repository);
    try {
        const json model = parseAnswer(downloadText(concat(api, "/revision/", escaped(revision)), checkCancelled));
        HubListing listing{.repository = repository, .licence = licenceIn(model)};
        TextPage page{.nextUrl = concat(api, "/tree/", escaped(revision), "?recursive=true")};
        for (int count = 0; !page.nextUrl.empty(); ++count) {
            if (count == maxPages)
                throw DownloadFailure(concat("its list of files is over the limit of ", maxPages, " pages"));
            page = downloadText(page.nextUrl, checkCancelled);
            addFiles(listing, parseAnswer(page));
        }
        listing.commit = commitOf(listing, revision, checkCancelled);
        return listing;
    } catch (const json::exception&) {
        throw DownloadFailure(invalidAnswer);
    }
}

} // namespace burnish
