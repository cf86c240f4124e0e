#pragma once

#include <QRegularExpression>

namespace burnish {

// One change to many captions. A tag is all between two commas, whatever its case, with underscores or spaces.
class BulkEdit {
public:
    enum class Kind : std::uint8_t { Replace, AddTag, RemoveTag, RenameTag, Prepend, Append };

    struct Settings {
        Kind kind = Kind::Replace;
        QString text;             // For adding and removing, it may be several tags.
        QString replacement;      // For replacing and renaming.
        bool matchesCase = false; // These two are for replacing.
        bool wholeWords = true;
    };

    explicit BulkEdit(Settings settings);

    // With `linesAreAlternatives`, what is added goes to each line.
    QString applyTo(const QString& caption, bool linesAreAlternatives) const;

private:
    QString applyToOne(QString caption) const;

    Settings m_settings;
    QRegularExpression m_pattern; // Of what is replaced, removed or renamed.
    std::vector<std::pair<QString, QRegularExpression>> m_newTags;
};

} // namespace burnish
