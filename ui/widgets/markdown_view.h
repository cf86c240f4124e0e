#pragma once

#include <QTextBrowser>

namespace burnish {

// Shows pages of Markdown that were written for GitHub, in the colours of the theme. Any other file is plain text.
class MarkdownView final : public QTextBrowser {
public:
    static constexpr int imageWidth = 760; // At most.

    MarkdownView();

    // Selects the next match, wrapping at the end of the page.
    bool findFrom(int position, const QString& words);
    QVariant loadResource(int type, const QUrl& name) override;

protected:
    void doSetSource(const QUrl& name, QTextDocument::ResourceType type) override;

private:
    void finishLoading();
    void restyle();
};

} // namespace burnish
