#include "distributed/worker_secret.h"

#include "core/error.h"
#include "core/hash.h"
#include "core/installation.h"
#include "core/os_resources.h"
#include "core/text.h"

#include <array>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

namespace burnish {
namespace {

using Digest = std::array<uint8_t, 32>;

// Workers that share a home may all do this at once. A rename does not replace a folder that holds a file, so one wins.
void createSecretFile(const fs::path& file) {
    Digest random{};
    if (RAND_bytes(random.data(), random.size()) != 1)
        throw failure("The system gives no random numbers for the workers' secret.", "Set BURNISH_SECRET.");
    const fs::path own = concat(file.parent_path(), ".", randomId());
    createFolder(own);
    fs::permissions(own, fs::perms::owner_all);
    writeDurably(own / file.filename(), hexOf(random) + "\n");
    fs::permissions(own / file.filename(), fs::perms::owner_read | fs::perms::owner_write);
    std::error_code anotherWon;
    fs::rename(own, file.parent_path(), anotherWon);
    removeQuietly(own);
}

std::string usersSecret() {
    if (std::string given = environmentVariable("BURNISH_SECRET"); !given.empty())
        return given;
    const fs::path file = userConfigFolder() / "workers/secret";
    try {
        if (!isFile(file))
            createSecretFile(file);
        return std::string(trimmed(readFile(file, 4096)));
    } catch (const Error& error) {
        throw badInput("The workers have no secret to authenticate with. " + error.problem(), secretRemedy);
    }
}

} // namespace

WorkerSecret::WorkerSecret(const Launch& launch, std::string salt)
    : m_key(launch.storeFile.empty() ? usersSecret() : salt), m_salt(std::move(salt)) {
    if (m_key.empty())
        throw badInput("The file of the workers' secret is empty.", secretRemedy);
}

std::string WorkerSecret::sign(std::string_view message) const {
    const std::string salted = concat(m_salt, message);
    Digest digest{};
    if (HMAC(EVP_sha256(), m_key.data(), static_cast<int>(m_key.size()),
             reinterpret_cast<const uint8_t*>(salted.data()), salted.size(), digest.data(), nullptr) == nullptr)
        throw failure("OpenSSL cannot compute HMAC-SHA256.", "Check its installation.");
    return concat(hexOf(digest), message);
}

std::optional<std::string> WorkerSecret::verify(std::string_view signedMessage) const {
    const std::string message(signedMessage.substr(std::min(signedMessage.size(), 2 * sizeof(Digest))));
    const std::string expected = sign(message);
    const bool matches = expected.size() == signedMessage.size() &&
                         CRYPTO_memcmp(expected.data(), signedMessage.data(), expected.size()) == 0;
    return matches ? std::optional(message) : std::nullopt;
}

} // namespace burnish
