#include "ui/data/dataset_card.h"

#include "core/text.h"
#include "ui/qt_conversions.h"
#include "ui/theme.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/file_dialogs.h"

#include <QPainter>
#include <numeric>

namespace burnish {
namespace {

constexpr int shareUnit = 1; // The second choice, after repeats.

int percentOf(double share) {
    return std::clamp(static_cast<int>(std::lround(100 * share)), 1, 100);
}

// What a card's text field sets, which depends on the kind of dataset.
struct WordsField {
    std::string DataSource::* member;
    QString title;
    QString name; // For a screen reader.
    QString hint;
    QString help;
};

WordsField wordsFieldOf(const DataSource& source) {
    const auto tr = [](const char* text) { return DatasetCard::tr(text); };
    if (source.prior)
        return {&DataSource::caption, tr("Prompt"), tr("Class prompt"), tr("Such as “a dog”"),
                tr("The class prompt: the caption of images that have none, and what an empty folder is filled from")};
    if (!source.references.empty())
        return {&DataSource::caption, tr("Instruction"), tr("Instruction"), tr("Such as “add snow”"),
                tr("The caption of every pair that has none of its own")};
    return {&DataSource::trigger, tr("Trigger"), tr("Trigger words"), tr("None"),
            tr("Put before each caption that lacks them")};
}

// Scrolling through the cards must not change what passes under the pointer.
class NoWheelSpinBox final : public QSpinBox {
protected:
    void wheelEvent(QWheelEvent* event) override { event->ignore(); }
};

} // namespace

DatasetCard::DatasetCard(RunSetup& setup, size_t number)
    : m_setup(setup), m_title(elidedLabel("heading", Qt::ElideMiddle)), m_status(elidedLabel("help", Qt::ElideRight)),
      m_filter(button(tr("Show"), {}, "chip")), m_remove(button(tr("Remove"), {}, "chip")),
      m_wordsTitle(label({}, "quiet")), m_words(new QLineEdit), m_references(elidedLabel("", Qt::ElideMiddle)),
      m_addReferences(button(tr("Add…"), {}, "chip")), m_clearReferences(button("×", {}, "chip")),
      m_unit(comboBox({}, {}, {tr("Repeats"), tr("Share of steps")})), m_amount(new NoWheelSpinBox),
      m_regularisation(checkBox(tr("Regularisation"), {})) {
    for (const auto& [widget, name] :
         std::initializer_list<std::pair<QWidget*, const char*>>{{this, "Card"},
                                                                 {m_title, "Title"},
                                                                 {m_status, "Status"},
                                                                 {m_filter, "Show"},
                                                                 {m_remove, "Remove"},
                                                                 {m_words, "Trigger"},
                                                                 {m_references, "References"},
                                                                 {m_addReferences, "AddReferences"},
                                                                 {m_clearReferences, "ClearReferences"},
                                                                 {m_unit, "Unit"},
                                                                 {m_amount, "Amount"},
                                                                 {m_regularisation, "Regularisation"}})
        widget->setObjectName(QString("dataset%1%2").arg(name).arg(number));
    setStyleClass(this, "card");
    m_filter->setCheckable(true);
    m_filter->setToolTip(tr("Show only this dataset's images"));
    m_remove->setToolTip(tr("Take it out of the run. Its files stay."));
    m_addReferences->setToolTip(tr("To teach an edit, choose a folder of the source images, named as these are. Each "
                                   "caption is then the instruction."));
    m_clearReferences->setToolTip(tr("Train without references. Their files stay."));
    m_words->setAcceptDrops(false);
    m_amount->setAcceptDrops(false);
    m_amount->findChild<QLineEdit*>()->setAcceptDrops(false);
    m_amount->setButtonSymbols(QSpinBox::NoButtons);
    m_amount->setFocusPolicy(Qt::StrongFocus);
    m_amount->setFixedWidth(72);
    m_regularisation->setToolTip(tr("Images of the subject's class, which keep the model from forgetting it"));
    setLayout(padded(
        column(
            {row({Grow{column({m_title, m_status}, 0)}, m_filter}, 0), row({m_wordsTitle, Grow{m_words}}, 8),
             row({label(tr("References"), "quiet"), Grow{m_references}, row({m_clearReferences, m_addReferences}, 0)},
                 8),
             row({Grow{m_unit}, m_amount}, 4), row({m_regularisation, Grow(), m_remove}, 0)},
            4),
        12, 7));

    connect(m_filter, &QPushButton::clicked, this, &DatasetCard::clicked);
    connect(m_remove, &QPushButton::clicked, this, [this] { m_setup.removeDatasets(m_group.first, m_group.count); });
    connect(m_words, &QLineEdit::textEdited, this, [this](const QString& text) {
        edit([member = wordsFieldOf(source()).member, words = text.trimmed().toStdString()](DataSource& each) {
            each.*member = words;
        });
    });
    connect(m_addReferences, &QPushButton::clicked, this, [this] {
        askForFolder(this, tr("Choose the folder of source images"),
                     [this](const fs::path& folder) { addReferences(folder); });
    });
    connect(m_clearReferences, &QPushButton::clicked, this,
            [this] { edit([](DataSource& each) { each.references.clear(); }); });
    connect(m_unit, &QComboBox::activated, this, [this](int unit) {
        if (const bool isShare = unit == shareUnit; isShare != (source().share > 0))
            setAmount(isShare, isShare ? percentOf(shareOfSteps().value_or(0.5)) : 1);
    });
    connect(m_amount, &QSpinBox::valueChanged, this, [this](int amount) { setAmount(source().share > 0, amount); });
    connect(m_regularisation, &QCheckBox::clicked, this, &DatasetCard::setRegularisation);
}

void DatasetCard::edit(const DatasetEdit& change) {
    m_setup.editDatasets(m_group.first, m_group.count, change);
}

void DatasetCard::setAmount(bool isShare, int amount) {
    edit([=](DataSource& each) {
        each.share = isShare ? amount / 100.0 : 0;
        each.repeats = isShare ? 1 : amount;
    });
}

void DatasetCard::addReferences(const fs::path& folder) {
    edit([&](DataSource& each) {
        if (std::ranges::count(each.references, folder) == 0)
            each.references.push_back(folder);
    });
}

void DatasetCard::showReferences() {
    const std::vector<fs::path>& folders = source().references;
    QStringList names;
    for (const fs::path& folder : folders)
        names << toQt(folder.filename());
    m_references->setText(names.join(", "));
    m_references->setToolTip(folders.empty() ? QString() : plainTooltip(toQt(join(folders, "\n"))));
    m_clearReferences->setVisible(!folders.empty());
}

void DatasetCard::setRegularisation(bool on) {
    edit([&](DataSource& each) {
        if (on)
            m_clearedTriggers[each.path] = each.trigger;
        else if (const auto cleared = m_clearedTriggers.extract(each.path))
            each.trigger = cleared.mapped();
        each = withRegularisation(each, on);
    });
}

QString DatasetCard::title() const {
    switch (m_group.kind) {
    case DatasetGroup::Kind::LooseFiles:
        return tr("Files from %1").arg(toQt(source().path.parent_path().filename()));
    case DatasetGroup::Kind::Overflow:
        return tr("%L1 more items").arg(m_group.count);
    default:
        return toQt(source().path.filename());
    }
}

std::optional<double> DatasetCard::shareOfSteps() const {
    const std::optional<LengthPlan>& length = m_setup.length();
    if (!length || length->shares.size() < m_group.first + m_group.count)
        return std::nullopt;
    const auto shares = std::span(length->shares).subspan(m_group.first, m_group.count);
    return std::accumulate(shares.begin(), shares.end(), 0.0);
}

QString DatasetCard::status(int64_t images) const {
    const bool isKnown = !m_setup.data().isScanning() && !m_setup.data().images().empty();
    if (!isKnown)
        return m_setup.data().isScanning() || m_setup.isChecking() ? tr("Checking…") : tr("Not read");
    if (source().prior)
        return images == 0 ? tr("Generated before training") : toQt(counted(images, "regularisation image"));
    QString count = toQt(counted(images, source().references.empty() ? "image" : "pair"));
    const std::optional<double> share = shareOfSteps();
    if (!share || *share == 0)
        return count;
    return *share < 0.005 ? tr("%1 · under 1 % of steps").arg(count)
                          : tr("%1 · %L2 % of steps").arg(count).arg(percentOf(*share));
}

void DatasetCard::showAmount() {
    const bool isShare = source().share > 0;
    const bool takesShare = m_group.count == 1 && !source().prior;
    m_unit->setCurrentIndex(isShare ? shareUnit : 0);
    m_unit->setEnabled(!m_setup.isLocked() && takesShare);
    m_unit->setToolTip(m_group.count > 1
                           ? tr("Loose files have repeats. Add their folder instead, to give it a share.")
                           : tr("How often each image comes up in an epoch, or how much of the run this dataset gets"));
    const QSignalBlocker blocker(m_amount);
    const int amount = isShare ? percentOf(source().share) : static_cast<int>(source().repeats);
    if (const int most = isShare ? 100 : 10'000; m_amount->maximum() != most) { // Each call would undo typing.
        m_amount->setRange(1, most);
        m_amount->setSuffix(isShare ? " %" : "");
    }
    if (m_amount->value() != amount)
        m_amount->setValue(amount);
}

void DatasetCard::showGroup(const DatasetGroup& group, int64_t images, bool isSelected) {
    m_group = group;
    const std::vector<DataSource>& sources = m_setup.choices().recipe().data;
    const bool isRegularisation = source().prior;
    const QString name = title();
    m_title->setText(name);
    m_title->setToolTip(plainTooltip(toQt(group.count == 1 ? source().path : source().path.parent_path())));
    m_status->setText(status(images));
    m_filter->setVisible(group.count < sources.size());
    m_filter->setChecked(isSelected);

    const WordsField field = wordsFieldOf(source());
    if (const QString words = toQt(source().*field.member); m_words->text().trimmed() != words)
        m_words->setText(words);
    m_wordsTitle->setText(field.title);
    m_words->setPlaceholderText(field.hint);
    m_words->setToolTip(field.help);
    showAmount();
    showReferences();
    m_regularisation->setChecked(isRegularisation);

    const bool isAllThereIsToLearn =
        !isRegularisation && std::cmp_less_equal(std::ranges::count(sources, false, &DataSource::prior), group.count);
    m_regularisation->setEnabled(!m_setup.isLocked() && !isAllThereIsToLearn);
    for (QWidget* control :
         std::initializer_list<QWidget*>{m_words, m_addReferences, m_clearReferences, m_amount, m_remove})
        control->setEnabled(!m_setup.isLocked());
    for (const auto& [control, purpose] :
         std::initializer_list<std::pair<QWidget*, QString>>{{m_filter, m_filter->text()},
                                                             {m_remove, m_remove->text()},
                                                             {m_words, field.name},
                                                             {m_addReferences, tr("Add references")},
                                                             {m_clearReferences, tr("Remove references")},
                                                             {m_unit, tr("Repeats or share")},
                                                             {m_amount, m_unit->currentText()},
                                                             {m_regularisation, m_regularisation->text()}})
        control->setAccessibleName(tr("%1, %2").arg(purpose, name));
    update();
}

void DatasetCard::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton && m_filter->isVisible())
        emit clicked();
}

// Regularisation images have the same colour here as in the grid.
void DatasetCard::paintEvent(QPaintEvent* event) {
    QFrame::paintEvent(event);
    if (!m_filter->isChecked() && !m_regularisation->isChecked())
        return;
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(m_filter->isChecked() ? colour::accent : colour::series);
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8);
}

} // namespace burnish
