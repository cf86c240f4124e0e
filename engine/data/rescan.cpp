#include "data/rescan.h"

#include "core/text.h"
#include "data/images/format.h"
#include "data/sources/file_names.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace burnish {
namespace {

// Matches each of a run's images at most once, by content hash. Among copies, the same file name wins.
class KnownImages {
public:
    explicit KnownImages(const Dataset& known) {
        for (const DatasetImage& image : known.images)
            m_unclaimed.emplace(image.info.hash, &image);
    }

    const DatasetImage* claim(const DatasetImage& image, bool isFormat1) {
        auto best = m_unclaimed.end();
        for (auto [each, end] = m_unclaimed.equal_range(image.info.hash); each != end; ++each) {
            if (each->second->isFormat1 != isFormat1)
                continue;
            const bool hasSameName = lastPartOf(each->second->file.path) == lastPartOf(image.file.path);
            best = hasSameName || best == m_unclaimed.end() ? each : best;
            if (hasSameName)
                break;
        }
        return best != m_unclaimed.end() ? m_unclaimed.extract(best).mapped() : nullptr;
    }

private:
    std::multimap<std::string_view, const DatasetImage*> m_unclaimed;
};

// data.json has the prefix and the suffix in each caption, but tags are shuffled without them.
std::string withoutAffixes(const DatasetImage& stored, const ImageSettings& imageSettings) {
    std::vector<std::string> lines = stored.captions();
    for (std::string& line : lines) {
        if (line.ends_with(imageSettings.suffix))
            line.resize(line.size() - imageSettings.suffix.size());
        line.erase(0, imageSettings.prefix.size());
    }
    return join(lines, "\n");
}

// If the caption has been edited since, `captionError` stays set and stops the run.
void restoreCaption(DatasetImage& image, const DatasetImage& stored) {
    const std::string asciiText = printableAscii(image.text);
    image.text = withoutAffixes(stored, image.imageSettings);
    if (image.captions() == stored.captions() && (asciiText.empty() || asciiText == printableAscii(image.text)))
        image.captionError.clear();
    else
        image.text.clear();
}

// Format 1 could not decode JPEG XL, or a BMP that is top-down or has a header of 52 or 56 bytes, so those do not count
// as added.
bool wasUndecodable(const DataFile& file) {
    const std::string start = file.readStart(26);
    if (imageFormatOf(start) == ImageFormat::Jxl)
        return true;
    return start.size() == 26 && imageFormatOf(start) == ImageFormat::Bmp &&
           (start[14] == 52 || start[14] == 56 || (start[14] != 12 && start[25] == '\xFF'));
}

// An unreadable source yields all of the run's images, so the other sources must claim theirs first.
std::vector<DatasetImage> readableFirst(std::vector<DatasetImage> images) {
    std::vector<DatasetImage> ordered;
    std::vector<DatasetImage> unreadable;
    for (DatasetImage& image : images)
        (image.captionError.empty() ? ordered : unreadable).push_back(std::move(image));
    std::ranges::move(unreadable, std::back_inserter(ordered));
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

    Dataset dataset = scanDataset(sources, {.onProgress = options.onProgress, .format1Dataset = &known});
    KnownImages unclaimed(known);
    std::map<const DatasetImage*, DatasetImage> kept; // Pointer order is the run's order.
    std::set<std::pair<size_t, std::string>> others;
    for (DatasetImage& image : readableFirst(std::exchange(dataset.images, {}))) {
        if (const DatasetImage* stored = image.leftOut ? nullptr : unclaimed.claim(image, true)) {
            if (!image.captionError.empty())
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
