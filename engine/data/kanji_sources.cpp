#include "data/kanji_sources.h"

#include "core/error.h"
#include "core/installation.h"
#include "core/text.h"

#include <QRegularExpression>
#include <QXmlStreamReader>
#include <archive.h>
#include <archive_entry.h>
#include <array>
#include <memory>

namespace burnish {
namespace {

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
        return failure(concat("The example is drawn from ", m_path, ", which cannot be read (", cause, ")."),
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

} // namespace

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

} // namespace burnish
