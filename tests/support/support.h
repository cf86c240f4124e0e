#pragma once

#include "core/error.h"
#include "core/files.h"
#include "core/installation.h"
#include "core/text.h"
#include "support/suites.h"

#include <QCoreApplication>
#include <QTemporaryDir>
#include <QTest>
#include <fstream>
#include <map>

#define VERIFY_CONTAINS(text, part)                                                                                    \
    do {                                                                                                               \
        const QString whole = burnish::testing::toQString(text);                                                       \
        QVERIFY2(whole.contains(burnish::testing::toQString(part)), qPrintable(whole));                                \
    } while (false)

template <>
inline char* QTest::toString(const std::string& t) {
    return qstrdup(t.c_str());
}

namespace burnish::testing {

inline QString toQString(const QString& text) {
    return text;
}

template <class Text>
QString toQString(const Text& text) {
    return QString::fromStdString(toText(text));
}

inline constexpr int patience = 60'000; // Milliseconds that a test waits for what should come at once.

inline fs::path fakeDriverFolder() {
    return QCoreApplication::applicationDirPath().toStdString() + "/fake-driver";
}

inline fs::path testsFolder() {
    return TESTS_FOLDER;
}

// A Stable Diffusion pipeline of 64 px that knows 80 kanji.
inline fs::path miniSd() {
    return testsFolder() / "fixtures/mini-sd";
}

// One with random weights, whose results are recorded beside it.
inline fs::path tinyModel(const std::string& name) {
    return testsFolder() / "golden" / name / "model";
}

// Written by gguf and comfy-kitchen, for tests/reference/make_weights_golden.py.
inline fs::path quantisedFile(const std::string& name) {
    return testsFolder() / "golden/quantised" / name;
}

// 16 captioned kanji that neither it nor the starter has seen.
inline fs::path exampleImages() {
    return testsFolder() / "fixtures/second-grade";
}

inline std::string contentOf(const fs::path& path) {
    return readFile(path, UINT32_MAX);
}

// Flips a bit, as a failing drive would.
inline void damage(const fs::path& file) {
    std::string bytes = contentOf(file);
    bytes.back() ^= 1;
    writeDurably(file, bytes);
}

// Every file's name and content.
inline std::map<fs::path, std::string> snapshotOf(const fs::path& folder) {
    std::map<fs::path, std::string> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
        files[entry.path()] = entry.is_regular_file() ? contentOf(entry.path()) : "";
    return files;
}

inline fs::path programPath() {
    return QCoreApplication::applicationDirPath().toStdString() + "/../bin/burnish";
}

class Scratch {
public:
    ~Scratch() { removeQuietly(path()); } // Qt cannot remove a name that is not UTF-8.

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

// Gives the program, and those that it starts, an empty cache for as long as it lives.
class OwnCache {
public:
    OwnCache() {
        qputenv("BURNISH_CACHE", m_scratch.path().c_str());
        qputenv("BURNISH_MODELS", (m_scratch / "models").c_str());
    }
    ~OwnCache() {
        qputenv("BURNISH_CACHE", m_before);
        qputenv("BURNISH_MODELS", m_modelsBefore);
    }
    OwnCache(const OwnCache&) = delete;
    OwnCache& operator=(const OwnCache&) = delete;

    std::vector<fs::path> entries() const {
        std::vector<fs::path> files;
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator(m_scratch.path()))
            if (entry.is_regular_file() && entry.path().parent_path().filename() != "leases")
                files.push_back(entry.path());
        return files;
    }

private:
    Scratch m_scratch;
    QByteArray m_before = qgetenv("BURNISH_CACHE");
    QByteArray m_modelsBefore = qgetenv("BURNISH_MODELS");
};

inline const OwnCache
    testsCache; // NOLINT(cert-err58-cpp,bugprone-throwing-static-initialization): no test may touch the user's.

// The problem and the remedy of the bad input that `action` reports.
template <class Action>
std::string errorOf(Action action) {
    try {
        action();
    } catch (const Error& error) {
        const bool proper = error.isBadInput() && !error.remedy().empty();
        return proper ? error.withRemedy() : "not reported as bad input with a remedy";
    }
    return "no error";
}

} // namespace burnish::testing
