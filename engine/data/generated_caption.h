#pragma once

#include "core/model_reply.h"

namespace burnish {

// The reply as a caption on one line: without reasoning, Markdown, an opening such as "The image shows", sentences that
// it repeats, or one that was cut short. Empty if nothing is left, or if the model has declined.
std::string captionFrom(const ModelReply& reply);

} // namespace burnish
