#pragma once

#include "caption/captioner.h"
#include "data/data_file.h"

namespace burnish {

// Decodes the images ahead on other threads, and captions them in batches that double from one, so that the first
// captions come soon. A batch that runs out of memory is halved. `queryFor` gives all of a query but its image.
void captionInBatches(Captioner& captioner, const std::vector<DataFile>& images,
                      const std::function<CaptionQuery(size_t image)>& queryFor, const CaptionOptions& options,
                      const Captioner::OnCaption& onCaption);

} // namespace burnish
