#include "data/rescan.h"

#include "core/text.h"
#include "data/pictures/format.h"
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
        for (const DatasetPicture& picture : known.pictures)
            m_unclaimed.emplace(picture.facts.hash, &picture);
    }

    const DatasetPicture* claim(const DatasetPicture& picture, bool isFormat1) {
        auto best = m_unclaimed.end();
        for (auto [each, end] = m_unclaimed.equal_range(picture.facts.hash); each != end; ++each) {
            if (each->second->isFormat1 != isFormat1)
                continue;
            const bool isNamesake = lastPartOf(each->second->file.path) == lastPartOf(picture.file.path);
            best = isNamesake || best == m_unclaimed.end() ? each : best;
            if (isNamesake)
                break;
        }
        return best != m_unclaimed.end() ? m_unclaimed.extract(best).mapped() : nullptr;
    }

private:
    std::multimap<std::string_view, const DatasetPicture*> m_unclaimed;
};

// data.json has the prefix and the suffix in each caption, but tags are shuffled without them.
std::string withoutAffixes(const DatasetPicture& stored, const Treatment& treatment) {
    std::vector<std::string> lines = stored.captions();
    for (std::string& line : lines) {
        if (line.ends_with(treatment.suffix))
            line.resize(line.size() - treatment.suffix.size());
        line.erase(0, treatment.prefix.size());
    }
    return join(lines, "\n");
}

// The fault stays, and stops the run, if the caption has been edited since.
void restoreCaption(DatasetPicture& picture, const DatasetPicture& stored) {
    const std::string legible = visibleAsciiOf(picture.text);
    picture.text = withoutAffixes(stored, picture.treatment);
    if (picture.captions() == stored.captions() && (legible.empty() || legible == visibleAsciiOf(picture.text)))
        picture.captionFault.clear();
    else
        picture.text.clear();
}

// A BMP that is top-down, or has a header of 52 or 56 bytes. It was there all along, for all that anyone can tell.
bool wasUndecodable(const DataFile& file) {
    const std::string start = file.readStart(26);
    return start.size() == 26 && pictureFormatOf(start) == PictureFormat::Bmp &&
           (start[14] == 52 || start[14] == 56 || (start[14] != 12 && start[25] == '\xFF'));
}

// A source that cannot be read offers all the run's images, so the others must claim theirs first.
std::vector<DatasetPicture> readableFirst(std::vector<DatasetPicture> pictures) {
    std::vector<DatasetPicture> ordered;
    std::vector<DatasetPicture> faulty;
    for (DatasetPicture& picture : pictures)
        (picture.captionFault.empty() ? ordered : faulty).push_back(std::move(picture));
    std::ranges::move(faulty, std::back_inserter(ordered));
    return ordered;
}

std::vector<DatasetPicture> scanIfReadable(const std::vector<DataSource>& sources, const ScanOptions& options) {
    try {
        return scanDataset(sources, options).pictures;
    } catch (const Error& error) {
        if (!error.isBadInput())
            throw;
        return {};
    }
}

} // namespace

Dataset rescanDataset(const std::vector<DataSource>& sources, const Dataset& known, const ScanOptions& options) {
    if (std::ranges::none_of(known.pictures, &DatasetPicture::isFormat1))
        return scanDataset(sources, options);

    Dataset dataset = scanDataset(sources, {.onProgress = options.onProgress, .format1 = &known});
    KnownImages images(known);
    std::map<const DatasetPicture*, DatasetPicture> kept; // So in the run's order.
    std::set<std::pair<size_t, std::string>> others;
    for (DatasetPicture& picture : readableFirst(std::exchange(dataset.pictures, {}))) {
        if (const DatasetPicture* stored = picture.leftOut ? nullptr : images.claim(picture, true)) {
            if (!picture.captionFault.empty())
                restoreCaption(picture, *stored);
            kept[stored] = std::move(picture);
        } else if (!picture.leftOut && !wasUndecodable(picture.file)) {
            others.emplace(picture.source, picture.file.path);
        }
    }
    if (kept.empty())
        return scanDataset(sources, options);

    std::vector<DatasetPicture> added;
    for (DatasetPicture& picture : others.empty() ? std::vector<DatasetPicture>() : scanIfReadable(sources, options)) {
        if (!others.contains({picture.source, picture.file.path}))
            continue;
        if (const DatasetPicture* stored = images.claim(picture, false))
            kept[stored] = std::move(picture);
        else
            added.push_back(std::move(picture));
    }
    for (auto& [stored, picture] : kept)
        dataset.pictures.push_back(std::move(picture));
    std::ranges::move(added, std::back_inserter(dataset.pictures));
    return dataset;
}

} // namespace burnish
