#pragma once

#include "support/local_server.h"
#include "support/support.h"

#include <QCryptographicHash>
#include <QUrl>
#include <nlohmann/json.hpp>

namespace burnish::testing {

using RepositoryFiles = std::map<std::string, std::string>; // Names and contents.

inline RepositoryFiles filesIn(const fs::path& folder) {
    RepositoryFiles files;
    for (const auto& [path, content] : snapshotOf(folder))
        if (isFile(path))
            files[path.lexically_relative(folder)] = content;
    return files;
}

// A stand-in for Hugging Face. While it lives it is the program's endpoint, with an empty home and cache and no token.
class LocalHub {
public:
    // May change the reply to a GET. It runs on the server's thread.
    using Meddler = std::function<void(const ServerRequest&, ServerReply&)>;

    LocalHub() {
        for (const char* name :
             {"HOME", "XDG_CACHE_HOME", "HF_ENDPOINT", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE",
              "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_TOKEN", "HF_TOKEN_PATH", "HUGGINGFACE_HUB_CACHE"}) {
            m_variablesBefore[name] = qgetenv(name);
            qunsetenv(name);
        }
        qputenv("HOME", home.path().c_str());
        qputenv("HF_ENDPOINT", server.url().c_str());
    }
    ~LocalHub() {
        for (const auto& [name, value] : m_variablesBefore)
            value.isNull() ? qunsetenv(name.c_str()) : qputenv(name.c_str(), value);
    }
    LocalHub(const LocalHub&) = delete;
    LocalHub& operator=(const LocalHub&) = delete;

    // Returns the new commit, which `branch` then stands for.
    std::string publish(const std::string& repository, const RepositoryFiles& files,
                        const std::string& branch = "main") {
        const std::scoped_lock lock(m_mutex);
        const Commit commit{hashOf(toText(m_commits.size()), QCryptographicHash::Sha1), files};
        m_commits[{repository, branch}] = m_commits[{repository, commit.name}] = commit;
        return commit.name;
    }

    void meddle(Meddler meddler) {
        const std::scoped_lock lock(m_mutex);
        m_meddler = std::move(meddler);
    }

    // Every request for a file is then refused so.
    void refuseFiles(int status, const std::string& code) {
        const std::scoped_lock lock(m_mutex);
        m_refusal = refusal(status, code);
    }

    static ServerReply refusal(int status, const std::string& code) {
        return {
            status, {{"X-Error-Code", code}, {"WWW-Authenticate", R"(Bearer realm="Authentication required")"}}, "No."};
    }

    static ServerReply rangeOf(const std::string& content, const ServerRequest& request) {
        const std::string range = request.header("range");
        if (range.empty())
            return {.body = content};
        const size_t begin = std::stoul(range.substr(range.find('=') + 1));
        const std::string part = concat("bytes ", begin, "-", content.size() - 1, "/", content.size());
        return {206, {{"Content-Range", part}}, content.substr(begin)};
    }

    static std::string checksumOf(const std::string& name, const std::string& content) {
        return isLarge(name) ? hashOf(content, QCryptographicHash::Sha256)
                             : hashOf(concat("blob ", content.size()) + '\0' + content, QCryptographicHash::Sha1);
    }

private:
    struct Commit {
        std::string name;
        RepositoryFiles files;
    };

    static bool isLarge(const std::string& name) { return !name.ends_with(".json") && !name.ends_with(".txt"); }

    static std::string hashOf(const std::string& bytes, QCryptographicHash::Algorithm algorithm) {
        return QCryptographicHash::hash(QByteArrayView(bytes), algorithm).toHex().toStdString();
    }

    static ServerReply treePage(const Commit& commit, const std::string& path) {
        constexpr size_t pageLength = 8;
        const size_t mark = path.find("&from=");
        const size_t from = mark == std::string::npos ? 0 : std::stoul(path.substr(mark + 6));
        nlohmann::json entries = {{{"type", "directory"}, {"path", "unet"}, {"size", 0}}};
        size_t index = 0;
        for (const auto& [name, content] : commit.files) {
            if (index++ / pageLength != from / pageLength)
                continue;
            nlohmann::json entry = {{"type", "file"}, {"path", name}, {"size", content.size()}};
            (isLarge(name) ? entry["lfs"] : entry)["oid"] = checksumOf(name, content);
            entries.push_back(entry);
        }
        ServerReply reply{.body = entries.dump()};
        if (from + pageLength < commit.files.size())
            reply.headers["Link"] = concat("<", path.substr(0, mark), "&from=", from + pageLength, R"(>; rel="next")");
        return reply;
    }

    // [/api/models]/org/name/<what>/<revision>[/<file>]
    ServerReply plainAnswer(const ServerRequest& request) const {
        std::vector<std::string> parts = split(request.path.substr(0, request.path.find('?')), '/');
        parts.erase(parts.begin(), parts.begin() + (parts.at(1) == "api" ? 3 : 1));
        for (std::string& part : parts)
            part = QUrl::fromPercentEncoding(part.c_str()).toStdString();
        const std::string repository = concat(parts.at(0), "/", parts.at(1));
        if (!m_commits.contains({repository, "main"}))
            return refusal(request.header("authorization").empty() ? 401 : 404, "RepoNotFound");
        if (!m_commits.contains({repository, parts.at(3)}))
            return refusal(404, "RevisionNotFound");

        const Commit& commit = m_commits.at({repository, parts.at(3)});
        if (parts.at(2) == "revision")
            return {.body = R"({"tags": ["diffusers", "license:apache-2.0"]})"};
        if (parts.at(2) == "tree")
            return treePage(commit, request.path);
        const auto file = commit.files.find(join(std::span(parts).subspan(4), "/"));
        if (m_refusal || file == commit.files.end())
            return m_refusal.value_or(refusal(404, "EntryNotFound"));
        if (request.method == "HEAD") // As for a large file, which lies elsewhere.
            return {302, {{"X-Repo-Commit", commit.name}, {"Location", "/not/to/be/followed"}}};
        return rangeOf(file->second, request);
    }

    ServerReply answer(const ServerRequest& request) const {
        const std::scoped_lock lock(m_mutex);
        ServerReply reply = plainAnswer(request);
        if (m_meddler && request.method == "GET")
            m_meddler(request, reply);
        return reply;
    }

    mutable std::mutex m_mutex;
    std::map<std::pair<std::string, std::string>, Commit> m_commits; // By repository and revision.
    Meddler m_meddler;
    std::optional<ServerReply> m_refusal;
    std::map<std::string, QByteArray> m_variablesBefore;

public:
    Scratch home;
    LocalServer server{[this](const ServerRequest& request) { return answer(request); }};
};

} // namespace burnish::testing
