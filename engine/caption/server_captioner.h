#pragma once

#include "caption/captioner.h"
#include "hub/chat_client.h"

namespace burnish {

// A model behind an OpenAI-compatible server. An image is encoded anew for it, so none of the file's metadata is sent.
class ServerCaptioner final : public Captioner {
public:
    explicit ServerCaptioner(ChatClient client) : m_client(std::move(client)) {}

    int64_t maxSide() const override { return 1024; }
    size_t maxBatchSize() const override { return 1; }
    bool isProven() const override { return true; }
    void caption(std::span<const CaptionQuery> queries, const CaptionOptions& options,
                 const OnCaption& onCaption) override;

private:
    CaptionResult captionOne(const CaptionQuery& query, const CaptionOptions& options);

    ChatClient m_client;
    bool m_thinks = false;
};

} // namespace burnish
