#include "caption/server_captioner.h"

#include "data/image_file.h"
#include "data/model_reply.h"

namespace burnish {

void ServerCaptioner::caption(std::span<const CaptionQuery> queries, const CaptionOptions& options,
                              const OnCaption& onCaption) {
    for (size_t index = 0; const CaptionQuery& query : queries) {
        const auto result =
            m_client.complete(query.instruction, encodePng(query.image), options.maxTokens, options.checkCancelled);
        if (const auto* completion = std::get_if<ChatClient::Completion>(&result))
            onCaption(index++, captionFrom({completion->text, completion->wasCut}));
        else
            onCaption(index++, std::get<Error>(result));
    }
}

} // namespace burnish
