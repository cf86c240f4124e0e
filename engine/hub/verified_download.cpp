#include "hub/verified_download.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/text.h"
#include "hub/http_download.h"

#include <QByteArray>
#include <openssl/evp.h>

namespace burnish {
namespace {

// Through OpenSSL, since Qt's own SHA-256 is slower than a good connection.
class Checksum {
public:
    explicit Checksum(const RemoteFile& file) : m_isGitBlob(file.checksum.size() == 40), m_bytes(file.bytes) {
        restart();
    }

    void restart() {
        if (EVP_DigestInit_ex(m_state.get(), m_isGitBlob ? EVP_sha1() : EVP_sha256(), nullptr) != 1)
            throw failure("OpenSSL cannot compute the checksum of a download.", "Check OpenSSL's configuration.");
        if (m_isGitBlob)
            add(concat("blob ", m_bytes) + '\0');
    }

    void add(std::string_view bytes) { EVP_DigestUpdate(m_state.get(), bytes.data(), bytes.size()); }

    std::string finish() {
        QByteArray digest(EVP_MD_CTX_size(m_state.get()), '\0');
        EVP_DigestFinal_ex(m_state.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
        return digest.toHex().toStdString();
    }

private:
    bool m_isGitBlob;
    uint64_t m_bytes;
    std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> m_state{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

bool downloadAndVerify(const RemoteFile& file, File& partial, const std::function<void(uint64_t)>& onProgress) {
    uint64_t done = partial.size();
    Checksum checksum(file);
    Hasher().add(partial, done, [&](std::string_view bytes) {
        checksum.add(bytes);
        onProgress(std::min(done, file.bytes));
    });
    const auto receive = [&](uint64_t offset, std::string_view bytes) {
        if (offset == 0) {
            partial.truncate(0);
            checksum.restart();
        }
        partial.write(offset, bytes);
        checksum.add(bytes);
        done = offset + bytes.size();
    };
    downloadRange(file.url, done, file.bytes, receive, [&] { onProgress(done); });
    return checksum.finish() == file.checksum;
}

} // namespace

fs::path incompleteOf(const fs::path& target) {
    return concat(target, ".incomplete");
}

void downloadChecked(const RemoteFile& file, const fs::path& target, const std::function<void(uint64_t)>& onProgress) {
    createFolder(target.parent_path());
    File partial(incompleteOf(target), File::Mode::Update);
    bool isResumed = partial.size() > 0;
    while (!downloadAndVerify(file, partial, onProgress)) {
        partial.truncate(0);
        if (std::exchange(isResumed, false)) // The resumed part may be corrupt, so retry from 0.
            continue;
        removeQuietly(partial.path());
        throw failure(file.title + " arrived with the wrong checksum, and was discarded.",
                      "Try again. If it happens again, a proxy or a mirror is changing the file.");
    }
    partial.sync();
    renameDurably(partial.path(), target);
}

} // namespace burnish
