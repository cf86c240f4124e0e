#include "caption/server_captioner.h"

#include "data/generated_caption.h"
#include "data/image_file.h"

#include <utility>

namespace burnish {

// A model that thinks first may spend all of a caption's tokens on that. It then gets more, for the rest of the job.
CaptionResult ServerCaptioner::captionOne(const CaptionQuery& query, const CaptionOptions& options) {
    constexpr int64_t reasoningTokens = 4096;
    const auto result = m_client.complete(query.instruction, encodePng(query.image),
                                          options.maxTokens + (m_thinks ? reasoningTokens : 0), options.checkCancelled);
    const auto* reply = std::get_if<ModelReply>(&result);
    if (reply == nullptr)
        return std::get<Error>(result);
    const std::string caption = captionFrom(*reply);
    return caption.empty() && reply->wasCut && !std::exchange(m_thinks, true) ? captionOne(query, options) : caption;
}

void ServerCaptioner::caption(std::span<const CaptionQuery> queries, const CaptionOptions& options,
                              const OnCaption& onCaption) {
    for (size_t index = 0; index < queries.size(); ++index)
        onCaption(index, captionOne(queries[index], options));
}

} // namespace burnish
