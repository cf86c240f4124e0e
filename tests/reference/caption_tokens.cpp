// For check_captions.py: prints the tokens that a model generates in fp32, before they are tidied into captions.
//   caption_tokens MODEL INSTRUCTION MAX_TOKENS IMAGE...

#include "compute/device.h"
#include "support/generated_tokens.h"

#include <iostream>
#include <nlohmann/json.hpp>

int main(int count, char** words) {
    using namespace burnish;
    const std::vector<std::string> arguments(words, words + count);
    try {
        const auto model = testing::openCaptioner(arguments.at(1), chooseDevice("cpu").device);
        const int64_t maxTokens = std::stoll(arguments.at(3));
        const std::vector<fs::path> images(arguments.begin() + 4, arguments.end());
        std::cout << nlohmann::json(testing::generatedTokens(*model, images, arguments[2], maxTokens)) << '\n';
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
