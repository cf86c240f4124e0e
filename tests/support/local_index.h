#pragma once

#include "core/cuda_libraries.h"
#include "support/datasets.h"
#include "support/local_server.h"

#include <QCryptographicHash>

namespace burnish::testing {

// A stand-in for PyPI with two small wheels. While it lives it is the program's index.
class LocalIndex {
public:
    using Meddler = std::function<void(const ServerRequest&, ServerReply&)>;

    // `meddle` may change a reply. It runs on the server's thread.
    explicit LocalIndex(Meddler meddle = {}) : m_meddle(std::move(meddle)) {
        add("nvidia-one", {{"nvidia/cu13/lib/libone.so.13", "one"},
                           {"nvidia/cu13/lib/libone_static.a", ""},
                           {"nvidia/cu13/include/one.h", ""},
                           {"nvidia_one-1.dist-info/licenses/License.txt", "terms"}});
        add("nvidia-two", {{"../../lib/libtwo.so.2", "two"}});
        qputenv("PIP_INDEX_URL", (server.url() + "/simple/").c_str());
    }
    ~LocalIndex() { qputenv("PIP_INDEX_URL", m_before); }
    LocalIndex(const LocalIndex&) = delete;
    LocalIndex& operator=(const LocalIndex&) = delete;

    // As packaging/wheels/cuda.txt has them.
    std::string pins() const {
        std::string text = "# Two wheels.\n";
        for (const PinnedWheel& wheel : libraries.wheels)
            text += concat(wheel.name, "==1 --hash=sha256:", wheel.sha256, "  # ", wheel.bytes, " bytes\n");
        return text;
    }

    Scratch scratch;
    CudaLibraries libraries{.folder = scratch / "cache/cuda"};

private:
    void add(const std::string& name, const Files& members) {
        const std::string wheel = contentOf(writeArchive(scratch / (name + ".zip"), members));
        const std::string sha256 =
            QCryptographicHash::hash(QByteArray::fromStdString(wheel), QCryptographicHash::Sha256)
                .toHex()
                .toStdString();
        libraries.wheels.push_back({name, sha256, wheel.size()});
        m_pages[concat("/files/", name, ".whl")] = wheel;
        m_pages[concat("/simple/", name, "/")] =
            concat(R"(<a href="/files/other.whl#sha256=00">other</a>)", R"(<a href="../../files/)", name,
                   ".whl#sha256=", sha256, "\">it</a>");
    }

    ServerReply answer(const ServerRequest& request) const {
        ServerReply reply =
            m_pages.contains(request.path) ? ServerReply{.body = m_pages.at(request.path)} : ServerReply{404};
        if (m_meddle)
            m_meddle(request, reply);
        return reply;
    }

    Meddler m_meddle;
    std::map<std::string, std::string> m_pages;
    QByteArray m_before = qgetenv("PIP_INDEX_URL");

public:
    LocalServer server{[this](const ServerRequest& request) { return answer(request); }}; // Last, so it stops first.
};

} // namespace burnish::testing
