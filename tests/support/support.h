#pragma once

#include "core/error.h"
#include "core/files.h"
#include "core/installation.h"
#include "core/text.h"

#include <QTemporaryDir>
#include <QTest>
#include <fstream>

#define VERIFY_CONTAINS(text, part)                                                                                    \
    QVERIFY2(burnish::testing::toQString(text).contains(burnish::testing::toQString(part)),                            \
             qPrintable(burnish::testing::toQString(text)))

namespace burnish::testing {

inline QString toQString(const QString& text) {
    return text;
}

template <class Text>
QString toQString(const Text& text) {
    return QString::fromStdString(toText(text));
}

inline fs::path testsFolder() {
    return TESTS_FOLDER;
}

// 16 captioned kanji that the starter has not seen.
inline fs::path examplePictures() {
    return resourcesFolder() / "example";
}

inline std::string contentOf(const fs::path& path) {
    return readFile(path, UINT32_MAX);
}

class Scratch {
public:
    fs::path path() const { return m_folder.path().toStdString(); }
    fs::path operator/(const fs::path& name) const { return path() / name; }

    fs::path write(const fs::path& name, std::string_view bytes) const {
        fs::create_directories((path() / name).parent_path());
        std::ofstream(path() / name, std::ios::binary) << bytes;
        return path() / name;
    }

    fs::path copy(const fs::path& from, const fs::path& name) const {
        fs::create_directories((path() / name).parent_path());
        fs::copy(from, path() / name, fs::copy_options::recursive);
        return path() / name;
    }

private:
    QTemporaryDir m_folder;
};

// The problem and the remedy of the bad input that `action` reports.
template <class Action>
std::string complaintOf(Action action) {
    try {
        action();
    } catch (const Error& error) {
        const bool proper = error.kind() == ErrorKind::BadInput && !error.remedy().empty();
        return proper ? concat(error.problem(), " ", error.remedy()) : "not reported as bad input with a remedy";
    }
    return "no error";
}

} // namespace burnish::testing
