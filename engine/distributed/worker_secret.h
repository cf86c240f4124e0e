#pragma once

#include "compute/distributed_launch.h"

#include <string_view>

namespace burnish {

inline constexpr const char* secretRemedy = "Give every machine the same ~/.config/burnish/workers/secret, or every "
                                            "worker the same BURNISH_SECRET.";

// The shared key with which the workers of a launch authenticate. Only HMACs are sent, never the key, and it is not in
// their store.
class WorkerSecret {
public:
    // From BURNISH_SECRET, or else from a file of the user's that is made on first use. `salt` is public and differs
    // for each launch, so that a signature cannot be used in another. Locally spawned workers use the salt as the key.
    WorkerSecret(const Launch& launch, std::string salt);

    // Puts an HMAC-SHA256 before the message.
    std::string sign(std::string_view message) const;
    // The message, if it was signed with this secret.
    std::optional<std::string> verify(std::string_view signedMessage) const;

private:
    std::string m_key;
    std::string m_salt;
};

} // namespace burnish
