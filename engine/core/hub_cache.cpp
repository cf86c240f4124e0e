#include "core/hub_cache.h"

#include "core/os_resources.h"
#include "core/text.h"

#include <algorithm>

namespace burnish {
namespace {

constexpr size_t commitLength = 40;
constexpr size_t maxNameLength = 96;

// The hub's rule for the name of an owner or a repository. "--" joins the two in the cache.
bool isName(std::string_view text) {
    constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789_-.";
    return !text.empty() && text.size() <= maxNameLength && !text.starts_with('.') && !text.starts_with('-') &&
           asciiLower(std::string(text)).find_first_not_of(allowed) == std::string::npos &&
           text.find("--") == std::string_view::npos;
}

// Removes and returns the text before the first of `stops`.
std::string takeUntil(std::string_view& text, std::string_view stops) {
    std::string front(text.substr(0, text.find_first_of(stops)));
    text.remove_prefix(front.size());
    return front;
}

bool skip(std::string_view& text, char mark) {
    const bool found = text.starts_with(mark);
    text.remove_prefix(found ? 1 : 0);
    return found;
}

std::string commitOf(const HubId& id) {
    const fs::path ref = repositoryFolder(id.repository) / "refs" / id.revision;
    return isFile(ref) ? std::string(trimmed(readFile(ref, 1024))) : id.revision;
}

std::map<std::string, fs::path>& overlay() {
    thread_local std::map<std::string, fs::path> paths;
    return paths;
}

} // namespace

std::optional<HubId> parseHubId(std::string_view text) {
    if (!isPlainRelativePath(text) || text.find("..") != std::string_view::npos)
        return std::nullopt;
    const bool namesFile =
        isWeightsFileName(text) || text.ends_with("/tokenizer.json") || text.ends_with("/spiece.model");
    const std::string owner = takeUntil(text, "/");
    skip(text, '/');
    const std::string name = takeUntil(text, "/@");

    HubId id{.repository = concat(owner, "/", name)};
    if (skip(text, '@'))
        id.revision = takeUntil(text, namesFile ? "/" : "");
    if (skip(text, '/'))
        id.file = text;
    if (!isName(owner) || !isName(name) || !isPlainRelativePath(id.revision) || namesFile == id.file.empty())
        return std::nullopt;
    return id;
}

bool isHubId(std::string_view text) {
    return parseHubId(text).has_value();
}

bool isHubFileId(std::string_view text) {
    return !parseHubId(text).value_or(HubId()).file.empty();
}

bool isWeightsFileName(std::string_view name) {
    const std::string lower = asciiLower(std::string(name));
    return lower.ends_with(".safetensors") || lower.ends_with(".ckpt") || lower.ends_with(".gguf");
}

bool isCommit(std::string_view revision) {
    return revision.size() == commitLength && revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool isPlainRelativePath(std::string_view name) {
    const auto isForbidden = [](unsigned char letter) { return letter < ' ' || letter == '\\'; };
    const auto isPlainPart = [](const std::string& part) { return !part.empty() && part != "." && part != ".."; };
    return !name.empty() && !name.ends_with('/') && std::ranges::none_of(name, isForbidden) &&
           std::ranges::all_of(split(name, '/'), isPlainPart);
}

fs::path hubHome() {
    const fs::path caches = environmentVariable("XDG_CACHE_HOME", "~/.cache");
    return resolvePath(environmentVariable("HF_HOME", caches / "huggingface"));
}

fs::path hubCache() {
    const std::string legacy = environmentVariable("HUGGINGFACE_HUB_CACHE", hubHome() / "hub");
    return resolvePath(environmentVariable("HF_HUB_CACHE", legacy));
}

fs::path repositoryFolder(const std::string& repository) {
    return hubCache() / concat("models--", join(split(repository, '/'), "--"));
}

CacheOverlay::CacheOverlay(std::map<std::string, fs::path> paths) {
    overlay() = std::move(paths);
}

CacheOverlay::~CacheOverlay() {
    overlay().clear();
}

std::optional<fs::path> cachedModel(const std::string& id) {
    if (overlay().contains(id))
        return overlay().at(id);
    const std::optional<HubId> parts = parseHubId(id);
    const std::string commit = parts ? commitOf(*parts) : "";
    if (!isCommit(commit))
        return std::nullopt;
    const fs::path snapshot = repositoryFolder(parts->repository) / "snapshots" / commit;
    if (parts->file.empty())
        return isFolder(snapshot) ? std::optional(snapshot) : std::nullopt;
    return isFile(snapshot / parts->file) ? std::optional(snapshot / parts->file) : std::nullopt;
}

} // namespace burnish
