#include "support/studio.h"
#include "support/tiny_run.h"
#include "ui/theme.h"

#include <QAccessible>
#include <QProcess>
#include <QTranslator>
#include <clocale>

using namespace burnish;
using namespace burnish::testing;

class TestAccessibilityAndLocale : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase();
    void everyControlHasANameAndIsReachedByTab();
    void aPageThatIsTurnedToIsPainted();
    void aRunNeedsNoPointer();
    void wordsOfTheUserAreNeverMarkup();
    void everyFixedWordIsTranslated();
    void aDecimalCommaChangesNoFile();
    void remembersItsThemeLayoutAndRecentItems();
};

namespace {

// Every view of the window, in turn.
void visit(Studio& studio, const std::function<void(const QString& view)>& look) {
    const std::map<QString, std::pair<const char*, int>> tabs{{"setup", {"setupViews", 3}}, {"train", {"runViews", 3}}};
    const std::map<QString, const char*> loadedLater{{"checkpoints", "runs"}, {"playground", "playPrompt"}};
    for (const char* page : {"data", "setup", "train", "queue", "checkpoints", "playground"}) {
        QVERIFY(studio.press(page));
        if (loadedLater.contains(page))
            QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QWidget>(loadedLater.at(page)) != nullptr, patience);
        for (int tab = 0; tab < (tabs.contains(page) ? tabs.at(page).second : 1); ++tab) {
            if (tabs.contains(page))
                studio.selectTab(tabs.at(page).first, tab);
            QTest::qWait(200);
            look(QString("%1 %2").arg(page).arg(tab));
        }
    }
}

// With something on every page.
bool fill(Studio& studio) {
    studio.drop(studio.tinyRecipe("steps: 2"));
    return studio.press("enqueue") && studio.press("start") && studio.awaitStatus("Finished");
}

bool takesInput(const QWidget* widget) {
    return widget->isVisible() && widget->isEnabled() && (widget->focusPolicy() & Qt::TabFocus) != 0 &&
           widget->focusProxy() == nullptr;
}

class Shouting final : public QTranslator {
public:
    bool isEmpty() const override { return false; }
    QString translate(const char*, const char* source, const char*, int) const override {
        return QString("»%1").arg(source);
    }
};

// The process and Qt both write a decimal comma, for as long as it lives.
class GermanLocale {
public:
    GermanLocale() {
        QProcess::execute("localedef", {"-i", "de_DE", "-f", "UTF-8", toQString(m_folder / "de_DE.UTF-8")});
        qputenv("LOCPATH", m_folder.path().c_str());
        std::setlocale(LC_ALL, "de_DE.UTF-8");
        QLocale::setDefault(QLocale(QLocale::German, QLocale::Germany));
    }
    ~GermanLocale() {
        qunsetenv("LOCPATH");
        std::setlocale(LC_ALL, "C.UTF-8");
        QLocale::setDefault(QLocale::c());
    }
    GermanLocale(const GermanLocale&) = delete;
    GermanLocale& operator=(const GermanLocale&) = delete;

private:
    Scratch m_folder;
};

// What a session leaves on disk, less names and times.
QStringList filesOfASession() {
    Studio studio;
    studio.drop(studio.tinyRecipe("steps: 2\nema: 0.5\nseed: 12345\npreview.guidance: 1.5"));
    if (!studio.awaitReady() || !studio.type("groups.0.lr field", "0.0025") || !studio.press("enqueue"))
        return {};
    studio.keys("Ctrl+S");
    if (!studio.chooseFile(studio.scratch / "saved.yaml") || !studio.press("start") || !studio.awaitStatus("Finished"))
        return {};
    studio.find<QPushButton>("lossPlotExport").menu()->actions().back()->trigger();
    if (!studio.chooseFile(studio.scratch / "loss.csv") ||
        !QTest::qWaitFor([&] { return isFile(studio.scratch / "loss.csv"); }, patience))
        return {};

    const RunFolder run = studio.onlyRun();
    const QRegularExpression varying(R"("seconds":[\d.e-]+|\d+\.\d{3},|-\d{8}-\d{6})");
    QStringList files;
    for (const fs::path& file : {studio.scratch / "saved.yaml", studio.scratch / "home/queue.json",
                                 studio.scratch / "loss.csv", run.recipe(), run.metrics(), run.scores(2)})
        files << toQString(contentOf(file)).remove(varying);
    for (const std::string& bytes : {stateOf(run.checkpoint(2)), contentOf(run.sample(2, 0))})
        files << QString::number(qHash(QByteArray::fromStdString(bytes)));
    return files;
}

} // namespace

void TestAccessibilityAndLocale::initTestCase() {
    applyTheme();
}

void TestAccessibilityAndLocale::everyControlHasANameAndIsReachedByTab() {
    Studio studio;
    studio.window.resize(1280, 660); // What a screen of 720 leaves.
    QVERIFY(fill(studio));
    QVERIFY(studio.press("setup"));
    QStringList faults;
    visit(studio, [&](const QString& view) {
        std::set<const QWidget*> reached;
        for (int press = 0; press < 250; ++press) {
            QTest::keyClick(studio.window.focusWidget(), Qt::Key_Tab);
            reached.insert(studio.window.focusWidget());
        }
        for (QWidget* widget : studio.window.findChildren<QWidget*>()) {
            const QString which =
                QString("%1: %2 %3").arg(view, widget->metaObject()->className(), widget->objectName());
            if (takesInput(widget) && QAccessible::queryAccessibleInterface(widget)->text(QAccessible::Name).isEmpty())
                faults << which + " has no name";
            const auto* button = qobject_cast<QAbstractButton*>(widget);
            if (takesInput(widget) && !reached.contains(widget) &&
                (button == nullptr || button->group() == nullptr)) // Arrows move in a group.
                faults << which + " is not reached";
        }
        if (const QSize least = studio.window.minimumSizeHint(); least.width() > 1280 || least.height() > 660)
            faults << QString("%1 needs %2 x %3").arg(view).arg(least.width()).arg(least.height());
    });
    QVERIFY2(faults.empty(), qPrintable(faults.join("\n")));
}

// The screen is looked at, since QWidget::grab would paint the page itself.
void TestAccessibilityAndLocale::aPageThatIsTurnedToIsPainted() {
    TinyRun run;
    QCOMPARE(run.train(), "");
    Studio studio;
    studio.drop(run.folder.root);
    QVERIFY(studio.awaitStatus("Finished"));
    const auto middleOf = [](const QPixmap& whole) {
        return whole.copy(300, 150, 700, 400).toImage().convertToFormat(QImage::Format_RGB32);
    };
    const auto onScreen = [&] { return middleOf(studio.window.screen()->grabWindow(studio.window.winId())); };
    const auto isPaintedAfter = [&](const std::function<void()>& turn) {
        const QImage before = onScreen();
        turn();
        return QTest::qWaitFor([&] { return onScreen() != before; }, patience) &&
               QTest::qWaitFor([&] { return onScreen() == middleOf(studio.window.grab()); }, patience);
    };
    for (const char* page : {"queue", "setup", "checkpoints", "train"})
        QVERIFY2(isPaintedAfter([&] { studio.press(page); }), page);
    QVERIFY(isPaintedAfter([&] {
        studio.selectTab("runViews", 1);
        studio.selectTab("runViews", 2);
    }));
}

void TestAccessibilityAndLocale::aRunNeedsNoPointer() {
    Studio studio;
    studio.keys("Ctrl+O");
    QVERIFY(studio.chooseFile(studio.tinyRecipe("steps: 100000")) && studio.awaitReady());
    studio.keys("Ctrl+Return");
    QTRY_VERIFY_WITH_TIMEOUT(studio.points() > 0, patience);
    studio.keys("Ctrl+Tab");
    QVERIFY(studio.shown<QWidget>("rateChart") != nullptr);
    studio.keys("Ctrl+P");
    QVERIFY(studio.awaitStatus("Paused"));
    studio.keys("Ctrl+.");
    QVERIFY(studio.awaitStatus("Stopped"));
    studio.keys("Ctrl+5");
    QTRY_VERIFY_WITH_TIMEOUT(studio.shown<QTreeView>("runs") != nullptr, patience);
    studio.keys("Ctrl+Q");
    QVERIFY(!studio.window.isVisible());
}

void TestAccessibilityAndLocale::wordsOfTheUserAreNeverMarkup() {
    Studio studio;
    const std::string markup = "<h1>x";
    studio.drop(studio.tinyRecipe("steps: 2\npreview.prompts: '" + markup + "'\ngroups: {name: '" + markup +
                                  "', match: unet.conv_in}"));
    QVERIFY(studio.awaitReady());
    const fs::path images = studio.scratch.copy(exampleImages(), markup);
    for (const fs::path& file : entriesOf(images))
        if (file.extension() == ".txt")
            writeDurably(file, markup + contentOf(file));
    studio.workspace().setup.removeDatasets(0, 1);
    studio.drop(images);
    QTRY_COMPARE_WITH_TIMEOUT(studio.workspace().setup.dataName(), toQString(markup), patience);
    QVERIFY(studio.press("data") && studio.awaitReady());
    studio.click("images", studio.find<TileView>("images").model()->index(0, 0));
    QVERIFY(studio.press("setup"));
    QVERIFY(studio.press("enqueue") && studio.press("start") && studio.awaitStatus("Finished"));

    QStringList faults;
    int plainlyShown = 0;
    visit(studio, [&](const QString& view) {
        for (const QWidget* widget : studio.window.findChildren<QWidget*>()) {
            const auto* label = qobject_cast<const QLabel*>(widget);
            const bool isInText = label != nullptr && label->text().contains("<h1>");
            plainlyShown += isInText ? 1 : 0;
            if ((isInText && label->textFormat() != Qt::PlainText) || widget->toolTip().contains("<h1>"))
                faults << view + ": " + widget->objectName();
            if (const auto* list = qobject_cast<const QAbstractItemView*>(widget);
                list != nullptr && list->model() != nullptr)
                for (int row = 0; row < list->model()->rowCount(); ++row)
                    if (list->model()->index(row, 0).data(Qt::ToolTipRole).toString().contains("<h1>"))
                        faults << view + ": a row of " + widget->objectName();
        }
    });
    QVERIFY(plainlyShown > 0);
    QVERIFY2(faults.empty(), qPrintable(faults.join("\n")));
}

void TestAccessibilityAndLocale::everyFixedWordIsTranslated() {
    Shouting translator;
    QCoreApplication::installTranslator(&translator);
    const Studio studio;
    QStringList words;
    for (const QLabel* label : studio.window.findChildren<QLabel*>())
        words << label->text();
    for (const QAbstractButton* button : studio.window.findChildren<QAbstractButton*>())
        words << button->text();
    for (const QAction* action : studio.window.findChildren<QAction*>())
        words << action->text();
    for (const QWidget* widget : studio.window.findChildren<QWidget*>())
        words << widget->accessibleName();
    QVERIFY(words.filter("»").size() > 200);
    words.removeAll("Burnish");
    QCOMPARE(words.filter(QRegularExpression("^[^»]*[a-z]{3}[^»]*$")).join("|"), "");
}

void TestAccessibilityAndLocale::aDecimalCommaChangesNoFile() {
    const QStringList english = filesOfASession();
    QCOMPARE(english.size(), 8);
    const GermanLocale german;
    QCOMPARE(std::to_string(0.5), "0,500000");
    QCOMPARE(filesOfASession(), english);
}

void TestAccessibilityAndLocale::remembersItsThemeLayoutAndRecentItems() {
    const Scratch home;
    const auto darkShare = [](Studio& studio) {
        const QImage image =
            studio.window.grab().toImage().scaled(64, 36, Qt::IgnoreAspectRatio, Qt::SmoothTransformation);
        int dark = 0;
        for (int place = 0; place < 64 * 36; ++place)
            dark += image.pixelColor(place % 64, place / 64).lightness() < 128 ? 1 : 0;
        return dark / (64.0 * 36);
    };
    QList<int> sizes;
    {
        Studio studio({}, home.path());
        studio.drop(home.copy(exampleImages(), "cats & dogs"));
        QVERIFY(studio.awaitReady() && studio.press("setup"));
        QTRY_VERIFY_WITH_TIMEOUT(studio.window.updatesEnabled(), patience);
        QVERIFY(darkShare(studio) < 0.02);
        studio.keys("Alt+V");
        for (const Qt::Key key : {Qt::Key_T, Qt::Key_D})
            QTest::keyClick(QApplication::activePopupWidget(), key);
        QTRY_VERIFY_WITH_TIMEOUT(darkShare(studio) > 0.98, patience); // The chart too.
        QVERIFY(studio.press("enqueue") && studio.press("queue"));
        studio.find<QSplitter>("queueSplit").setSizes({5000, 7000});
        sizes = studio.find<QSplitter>("queueSplit").sizes();
        QVERIFY(studio.window.close());
    }
    setDarkTheme(false);

    Studio later({}, home.path());
    QVERIFY(isDarkTheme() && later.press("queue"));
    QTRY_COMPARE_WITH_TIMEOUT(later.find<QSplitter>("queueSplit").sizes(), sizes, patience);
    auto& recent = later.find<QMenu>("recent");
    emit recent.aboutToShow();
    VERIFY_CONTAINS(recent.actions().front()->text(), "cats && dogs");
    recent.actions().front()->trigger();
    QVERIFY(later.awaitReady());
}

REGISTER_SUITE(TestAccessibilityAndLocale)
#include "test_accessibility_and_locale.moc"
