#include "caption/batching.h"

#include "compute/vram_budget.h"
#include "core/parallel.h"
#include "data/image_file.h"

#include <c10/util/Exception.h>

namespace burnish {
namespace {

std::variant<Image, Error> imageOrError(const DataFile& file, int64_t maxSide) {
    try {
        return readWithin(file, maxSide);
    } catch (const Error& error) {
        return error;
    }
}

class CaptionQueue {
public:
    CaptionQueue(Captioner& captioner, CaptionOptions options, Captioner::OnCaption onCaption)
        : m_captioner(&captioner), m_options(std::move(options)), m_onCaption(std::move(onCaption)),
          m_maxBatchSize(captioner.maxBatchSize()) {}

    void add(size_t image, CaptionQuery query) {
        m_waiting.emplace(image, std::move(query));
        while (m_waiting.size() >= m_batchSize)
            runBatch();
    }

    void finish() {
        while (!m_waiting.empty())
            runBatch();
    }

private:
    void runBatch() {
        std::vector<size_t> images;
        std::vector<CaptionQuery> queries;
        for (auto each = m_waiting.begin(); each != m_waiting.end() && images.size() < m_batchSize; ++each) {
            images.push_back(each->first);
            queries.push_back(each->second);
        }
        try {
            m_options.checkCancelled();
            m_captioner->caption(queries, m_options, [&](size_t query, const CaptionResult& result) {
                m_waiting.erase(images[query]);
                m_onCaption(images[query], result);
            });
        } catch (const c10::Error& error) {
            if (!isOutOfMemory(error) || images.size() == 1)
                throw;
            m_maxBatchSize = images.size() / 2;
        }
        m_batchSize = std::min(2 * m_batchSize, m_maxBatchSize);
    }

    Captioner* m_captioner;
    CaptionOptions m_options;
    Captioner::OnCaption m_onCaption;
    size_t m_maxBatchSize;
    size_t m_batchSize = 1;
    std::map<size_t, CaptionQuery> m_waiting;
};

} // namespace

void captionInBatches(Captioner& captioner, const std::vector<DataFile>& images,
                      const std::function<CaptionQuery(size_t)>& queryFor, const CaptionOptions& options,
                      const Captioner::OnCaption& onCaption) {
    CaptionQueue queue(captioner, options, onCaption);
    mapInOrder(
        images.size(),
        [&, maxSide = captioner.maxSide()](size_t index) { return imageOrError(images[index], maxSide); },
        [&](size_t index, std::variant<Image, Error> read) {
            if (const auto* error = std::get_if<Error>(&read)) {
                onCaption(index, *error);
                return;
            }
            CaptionQuery query = queryFor(index);
            query.image = std::get<Image>(std::move(read));
            queue.add(index, std::move(query));
        });
    queue.finish();
}

} // namespace burnish
