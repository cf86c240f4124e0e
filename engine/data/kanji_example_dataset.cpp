#include "data/kanji_example_dataset.h"

#include "core/error.h"
#include "core/installation.h"
#include "core/parallel.h"
#include "core/text.h"
#include "data/image_file.h"

#include <QImage>
#include <QPainter>
#include <QRegularExpression>
#include <QSvgRenderer>
#include <QXmlStreamReader>
#include <archive.h>
#include <archive_entry.h>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace burnish {
namespace {

using ByKanji = std::map<char32_t, std::vector<std::string>>;

// A zip of XML files, or one that is gzipped.
class XmlArchive {
public:
    explicit XmlArchive(const char* name) : m_path(kanjiSourcesFolder() / name) {
        if (!isFile(m_path))
            throw unusable("it is missing");
        if (m_path.extension() == ".zip") {
            archive_read_support_format_zip(m_archive.get());
        } else {
            archive_read_support_filter_gzip(m_archive.get());
            archive_read_support_format_raw(m_archive.get());
        }
        check(archive_read_open_filename(m_archive.get(), m_path.c_str(), blockBytes));
    }

    // The name of the next file, or a null string after the last.
    QString next() {
        archive_entry* entry = nullptr;
        return check(archive_read_next_header(m_archive.get(), &entry)) == ARCHIVE_EOF ? QString()
                                                                                       : archive_entry_pathname(entry);
    }

    // Calls `onElement` at the start of each element of that file.
    void parse(const std::function<void(QXmlStreamReader&)>& onElement) {
        QByteArray bytes;
        std::array<char, blockBytes> block{};
        while (const auto count = check(archive_read_data(m_archive.get(), block.data(), block.size())))
            bytes.append(block.data(), count);
        QXmlStreamReader xml(bytes);
        xml.setNamespaceProcessing(false); // KanjiVG declares its own only in the DTD.
        while (!xml.atEnd())
            if (xml.readNext() == QXmlStreamReader::StartElement)
                onElement(xml);
        if (xml.hasError())
            throw unusable(xml.errorString().toStdString());
    }

private:
    static constexpr size_t blockBytes = 16UL * 1024;

    Error unusable(const std::string& cause) const {
        return failure(concat("The example is rendered from ", m_path, ", which cannot be read (", cause, ")."),
                       "Install Burnish again. In a checkout, ./run installs it, and docs/building.md says how to do "
                       "that by hand.");
    }

    la_ssize_t check(la_ssize_t result) const {
        if (result >= 0)
            return result;
        const char* cause = archive_error_string(m_archive.get());
        throw unusable(cause != nullptr ? cause : "it is damaged");
    }

    fs::path m_path;
    std::unique_ptr<archive, int (*)(archive*)> m_archive{archive_read_new(), archive_read_free};
};

bool isRemark(const std::string& meaning) {
    return meaning == "(kokuji)" || meaning.find("(no.") != std::string::npos; // "barb radical (no. 6)"
}

// KANJIDIC2's English meanings. Remarks such as "(kokuji)" are dropped, unless a kanji has nothing else.
ByKanji readMeanings() {
    ByKanji meanings;
    XmlArchive dictionary("kanjidic2.xml.gz");
    dictionary.next();
    char32_t kanji = 0;
    dictionary.parse([&](QXmlStreamReader& xml) {
        if (xml.qualifiedName() == u"literal")
            kanji = xml.readElementText().toUcs4().value(0);
        else if (xml.qualifiedName() == u"meaning" && !xml.attributes().hasAttribute("m_lang"))
            meanings[kanji].push_back(xml.readElementText().toStdString());
    });
    for (auto& [each, list] : meanings)
        if (!std::ranges::all_of(list, isRemark))
            std::erase_if(list, isRemark);
    return meanings;
}

// KanjiVG's SVG paths, in a square of 109 units.
ByKanji readStrokes(const std::function<bool(char32_t)>& isWanted) {
    const QRegularExpression plainForm(R"(^kanji/([0-9a-f]{5})\.svg$)"); // Variants have a suffix.
    ByKanji strokes;
    XmlArchive drawings("kanjivg.zip");
    for (QString name = drawings.next(); !name.isNull(); name = drawings.next()) {
        const char32_t kanji = plainForm.match(name).captured(1).toUInt(nullptr, 16);
        if (isWanted(kanji))
            drawings.parse([&](QXmlStreamReader& xml) {
                if (xml.qualifiedName() == u"path")
                    strokes[kanji].push_back(xml.attributes().value("d").toString().toStdString());
            });
    }
    return strokes;
}

constexpr std::u32string_view dozen = U"海雪鳥魚馬夜風心家門雲船";
constexpr const char* creditsName = "CREDITS.md";

// A third bolder than KanjiVG's own strokes, which are under two pixels wide at 64 px.
Image renderStrokes(const std::vector<std::string>& strokes, int64_t resolution) {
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

// Among thousands of kanji, one meaning is ambiguous.
std::string captionOf(const std::vector<std::string>& meanings, bool all) {
    return all ? join(meanings, ", ") : meanings.front();
}

} // namespace

int64_t renderKanji(const KanjiRequest& request, const std::function<void(int64_t, int64_t)>& onProgress) {
    ByKanji meanings = readMeanings();
    std::erase_if(meanings, [&](const auto& each) {
        return !request.all && dozen.find(each.first) == std::u32string_view::npos;
    });
    const ByKanji strokes = readStrokes([&](char32_t kanji) { return meanings.contains(kanji); });
    const std::vector<std::pair<char32_t, std::vector<std::string>>> chosen(strokes.begin(), strokes.end());

    createFolder(request.folder);
    mapInOrder(
        chosen.size(), [&](size_t index) { return encodePng(renderStrokes(chosen[index].second, request.resolution)); },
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
