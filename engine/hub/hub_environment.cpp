#include "hub/hub_environment.h"

#include "core/hub_cache.h"
#include "core/os_resources.h"
#include "core/text.h"

namespace burnish {
namespace {

bool isSwitchedOn(const char* variable) {
    const std::string value = asciiLower(environmentVariable(variable));
    return value == "1" || value == "on" || value == "yes" || value == "true";
}

} // namespace

std::string hubEndpoint() {
    const std::string endpoint = environmentVariable("HF_ENDPOINT", "https://huggingface.co");
    return endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
}

std::string hubToken() {
    if (isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
        return {};
    const fs::path file = resolvePath(environmentVariable("HF_TOKEN_PATH", hubHome() / "token"));
    std::string token = environmentVariable("HF_TOKEN");
    if (token.empty() && isFile(file))
        token = readFile(file, 4096);
    std::erase_if(token, [](unsigned char letter) { return letter <= ' '; });
    return token;
}

bool isHubOffline() {
    return isSwitchedOn("HF_HUB_OFFLINE");
}

} // namespace burnish
