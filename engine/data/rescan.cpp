#include "data/rescan.h"

#include "core/text.h"
#include "data/images/format.h"
#include "data/sources/names.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace burnish {
namespace {

// Hands out each of a run's images once, by content. Of copies, the one of the same name goes first.
class KnownImages {
public:
    explicit KnownImages(const Dataset& known) {
        for (const DatasetImage& image : known.images)
            m_unclaimed.emplace(image.facts.hash, &image);
    }

    const DatasetImage* claim(const DatasetImage& image, bool isFormat1) {
        auto best = m_unclaimed.end();
        for (auto [each, end] = m_unclaimed.equal_range(image.facts.hash); each != end; ++each) {
            if (each->second->isFormat1 != isFormat1)
                continue;
            const bool isNamesake = lastPartOf(each->second->file.path) == lastPartOf(image.file.path);
            best = isNamesake || best == m_unclaimed.end() ? each : best;
            if (isNamesake)
                break;
        }
        return best != m_unclaimed.end() ? m_unclaimed.extract(best).mapped() : nullptr;
    }

private:
    std::multimap<std::string_view, const DatasetImage*> m_unclaimed;
};

// data.json has the prefix and the suffix in each caption, but tags are shuffled without them.
std::string withoutAffixes(const DatasetImage& stored, const Treatment& treatment) {
    std::vector<std::string> lines = stored.captions();
    for (std::string& line : lines) {
        if (line.ends_with(treatment.suffix))
            line.resize(line.size() - treatment.suffix.size());
        line.erase(0, treatment.prefix.size());
    }
    return join(lines, "\n");
}

// The fault stays, and stops the run, if the caption has been edited since.
void restoreCaption(DatasetImage& image, const DatasetImage& stored) {
    const std::string legible = visibleAsciiOf(image.text);
    image.text = withoutAffixes(stored, image.treatment);
    if (image.captions() == stored.captions() && (legible.empty() || legible == visibleAsciiOf(image.text)))
        image.captionFault.clear();
    else
        image.text.clear();
}

// A BMP that is top-down, or has a header of 52 or 56 bytes. It was there all along, for all that anyone can tell.
bool wasUndecodable(const DataFile& file) {
    const std::string start = file.readStart(26);
    return start.size() == 26 && imageFormatOf(start) == ImageFormat::Bmp &&
           (start[14] == 52 || start[14] == 56 || (start[14] != 12 && start[25] == '\xFF'));
}

// A source that cannot be read offers all the run's images, so the others must claim theirs first.
std::vector<DatasetImage> readableFirst(std::vector<DatasetImage> images) {
    std::vector<DatasetImage> ordered;
    std::vector<DatasetImage> faulty;
    for (DatasetImage& image : images)
        (image.captionFault.empty() ? ordered : faulty).push_back(std::move(image));
    std::ranges::move(faulty, std::back_inserter(ordered));
    return ordered;
}

std::vector<DatasetImage> scanIfReadable(const std::vector<DataSource>& sources, const ScanOptions& options) {
    try {
        return scanDataset(sources, options).images;
    } catch (const Error& error) {
        if (!error.isBadInput())
            throw;
        return {};
    }
}

} // namespace

Dataset rescanDataset(const std::vector<DataSource>& sources, const Dataset& known, const ScanOptions& options) {
    if (std::ranges::none_of(known.images, &DatasetImage::isFormat1))
        return scanDataset(sources, options);

    Dataset dataset = scanDataset(sources, {.onProgress = options.onProgress, .format1 = &known});
    KnownImages unclaimed(known);
    std::map<const DatasetImage*, DatasetImage> kept; // So in the run's order.
    std::set<std::pair<size_t, std::string>> others;
    for (DatasetImage& image : readableFirst(std::exchange(dataset.images, {}))) {
        if (const DatasetImage* stored = image.leftOut ? nullptr : unclaimed.claim(image, true)) {
            if (!image.captionFault.empty())
                restoreCaption(image, *stored);
            kept[stored] = std::move(image);
        } else if (!image.leftOut && !wasUndecodable(image.file)) {
            others.emplace(image.source, image.file.path);
        }
    }
    if (kept.empty())
        return scanDataset(sources, options);

    std::vector<DatasetImage> added;
    for (DatasetImage& image : others.empty() ? std::vector<DatasetImage>() : scanIfReadable(sources, options)) {
        if (!others.contains({image.source, image.file.path}))
            continue;
        if (const DatasetImage* stored = unclaimed.claim(image, false))
            kept[stored] = std::move(image);
        else
            added.push_back(std::move(image));
    }
    for (auto& [stored, image] : kept)
        dataset.images.push_back(std::move(image));
    std::ranges::move(added, std::back_inserter(dataset.images));
    return dataset;
}

} // namespace burnish
