#include "data/kanji.h"

#include "core/installation.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/image_file.h"
#include "data/kanji_sources.h"

#include <QImage>
#include <QPainter>
#include <QSvgRenderer>

namespace burnish {
namespace {

constexpr std::u32string_view dozen = U"海雪鳥魚馬夜風心家門雲船";
constexpr const char* creditsName = "CREDITS.md";

// A third bolder than KanjiVG's own strokes, which are under two pixels wide at 64 px.
Image draw(const std::vector<std::string>& strokes, int64_t resolution) {
    QSvgRenderer renderer(QByteArray::fromStdString(
        concat(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 109 109"><g fill="none" stroke="black" )",
               R"(stroke-width="4" stroke-linecap="round" stroke-linejoin="round"><path d=")",
               join(strokes, R"("/><path d=")"), R"("/></g></svg>)")));
    const auto side = static_cast<int>(resolution);
    QImage image(side, side, QImage::Format_RGB32);
    image.fill(Qt::white);
    QPainter painter(&image);
    renderer.render(&painter);
    painter.end();

    image.convertTo(QImage::Format_RGB888);
    Image rendered{{resolution, resolution}};
    for (int row = 0; row < side; ++row)
        rendered.rgb.insert(rendered.rgb.end(), image.constScanLine(row), image.constScanLine(row) + 3 * resolution);
    return rendered;
}

// Among thousands, one meaning does not tell a kanji from the rest.
std::string captionOf(const std::vector<std::string>& meanings, bool all) {
    return all ? join(meanings, ", ") : meanings.front();
}

} // namespace

int64_t drawKanji(const KanjiRequest& request, const std::function<void(int64_t, int64_t)>& onProgress) {
    ByKanji meanings = readMeanings();
    std::erase_if(meanings, [&](const auto& each) {
        return !request.all && dozen.find(each.first) == std::u32string_view::npos;
    });
    const ByKanji strokes = readStrokes([&](char32_t kanji) { return meanings.contains(kanji); });
    const std::vector<std::pair<char32_t, std::vector<std::string>>> chosen(strokes.begin(), strokes.end());

    createFolder(request.folder);
    mapInOrder(
        chosen.size(), [&](size_t index) { return encodePng(draw(chosen[index].second, request.resolution)); },
        [&](size_t index, const std::string& png) {
            onProgress(static_cast<int64_t>(index), std::ssize(chosen));
            const char32_t kanji = chosen[index].first;
            const fs::path stem =
                request.folder / QString::asprintf("%05x", static_cast<unsigned>(kanji)).toStdString();
            File(concat(stem, ".png"), File::Mode::Replace).write(0, png);
            File(concat(stem, ".txt"), File::Mode::Replace).write(0, captionOf(meanings.at(kanji), request.all) + "\n");
        });
    writeDurably(request.folder / creditsName, readFile(resourcesFolder() / "kanji" / creditsName, UINT16_MAX));
    return std::ssize(chosen);
}

bool holdsKanji(const fs::path& folder) {
    return isFile(folder / creditsName);
}

} // namespace burnish
