#include "ui/theme.h"

#include "core/installation.h"
#include "ui/qt_conversions.h"

#include <QApplication>
#include <QFile>
#include <QFontDatabase>
#include <QIconEngine>
#include <QPainter>
#include <QPalette>
#include <QPointer>
#include <QSvgRenderer>
#include <array>

namespace burnish {
namespace {

struct ThemeColour {
    const char* name; // In the style sheet.
    QColor* colour;
    QRgb light;
    QRgb dark;
};

// Longer names come before their prefixes, for the replacement in the style sheet.
constexpr std::array<ThemeColour, 14> themeColours{{
    {"@canvas", &colour::canvas, 0xf6f4f1, 0x1a1816},
    {"@surface", &colour::surface, 0xffffff, 0x242220},
    {"@line", &colour::line, 0xe6e2dc, 0x37332f},
    {"@edge", &colour::edge, 0xcfc9c0, 0x524d47},
    {"@disabled", &colour::disabled, 0xa59e95, 0x7a746c},
    {"@quiet", &colour::quiet, 0x6b645c, 0xb0a99f},
    {"@ink", &colour::ink, 0x24201c, 0xeeeae4},
    {"@accentFill", &colour::accentFill, 0xb4511a, 0xb8561e},
    {"@accentDeep", &colour::accentDeep, 0x964112, 0x9d4616},
    {"@accentWash", &colour::accentWash, 0xfbeee4, 0x41291b},
    {"@accent", &colour::accent, 0xb4511a, 0xf0985f},
    {"@dangerWash", &colour::dangerWash, 0xfdeeee, 0x3d1f1f},
    {"@danger", &colour::danger, 0xa82222, 0xff9088},
    {"@series", &colour::series, 0x0072b2, 0x56b4e9},
}};

struct ThemeListener {
    QPointer<QObject> owner;
    std::function<void()> refresh;
};

std::vector<ThemeListener>& listeners() {
    static std::vector<ThemeListener> all;
    std::erase_if(all, [](const ThemeListener& listener) { return listener.owner.isNull(); });
    return all;
}

QString readResource(const QString& path) {
    QFile file(path);
    return file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
}

QPalette palette() {
    QPalette made(colour::surface, colour::canvas);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText, QPalette::ToolTipText}) {
        made.setColor(role, colour::ink);
        made.setColor(QPalette::Disabled, role, colour::disabled);
    }
    made.setColor(QPalette::Base, colour::surface);
    made.setColor(QPalette::Link, colour::accent);
    made.setColor(QPalette::Highlight, colour::accentFill);
    made.setColor(QPalette::HighlightedText, Qt::white);
    made.setColor(QPalette::PlaceholderText, colour::disabled);
    return made;
}

QString styleSheet() {
    QString sheet = readResource(":/theme.qss");
    for (const ThemeColour& shade : themeColours)
        sheet.replace(shade.name, shade.colour->name());
    return sheet;
}

void applyColours(bool dark) {
    for (const ThemeColour& shade : themeColours)
        *shade.colour = dark ? shade.dark : shade.light;
    withoutStyleSheet([] { QApplication::setPalette(palette()); });
    for (const ThemeListener& listener : std::vector(listeners()))
        if (!listener.owner.isNull())
            listener.refresh();
}

class SvgEngine final : public QIconEngine {
public:
    explicit SvgEngine(QString svg) : m_svg(std::move(svg)) {}

    QIconEngine* clone() const override { return new SvgEngine(m_svg); }
    QList<QSize> availableSizes(QIcon::Mode, QIcon::State) override { return {{32, 32}, {64, 64}, {128, 128}}; }

    void paint(QPainter* painter, const QRect& rect, QIcon::Mode, QIcon::State state) override {
        const QColor tint = state == QIcon::On ? colour::accent : colour::quiet;
        QSvgRenderer(QString(m_svg).replace("currentColor", tint.name()).toUtf8()).render(painter, rect);
    }

    QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
        QPixmap made(size);
        made.fill(Qt::transparent);
        QPainter painter(&made);
        paint(&painter, made.rect(), mode, state);
        return made;
    }

private:
    QString m_svg;
};

} // namespace

QColor colour::ofSeries(int index) {
    const std::array<QColor, 7> all{
        series, 0xe69f00, 0x009e73, 0xcc79a7, ink, 0xd55e00, isDarkTheme() ? 0xf0e442 : 0x56b4e9};
    return all.at(index % all.size());
}

void applyTheme() {
    QApplication::setStyle("Fusion");
    for (const fs::path& font : entriesOf(pluginsFolder() / "fonts")) // The portable archive bundles its own.
        QFontDatabase::addApplicationFont(toQt(font));
    QApplication::setFont(QFont({"Inter", QApplication::font().family()}, 10));
    QApplication::setWindowIcon(themedIcon("burnish"));
    applyColours(false);
}

void setDarkTheme(bool dark) {
    if (dark != isDarkTheme())
        applyColours(dark);
}

bool isDarkTheme() {
    return colour::canvas.rgb() == QColor(themeColours.front().dark).rgb();
}

void withoutStyleSheet(const std::function<void()>& work) {
    qApp->setStyleSheet({});
    work();
    qApp->setStyleSheet(styleSheet());
}

void followTheme(QObject* owner, const std::function<void()>& refresh) {
    listeners().push_back({owner, refresh});
    refresh();
}

QIcon themedIcon(const QString& name) {
    return QIcon(new SvgEngine(readResource(":/icons/" + name + ".svg")));
}

} // namespace burnish
