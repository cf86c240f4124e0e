#include "ui/data/filter_bar.h"

#include "ui/widgets/factories.h"

#include <QLineEdit>
#include <QShortcut>
#include <array>

namespace burnish {
namespace {

struct Chip {
    const char* name;
    QString title;
    QString help;
};

// In the order of ImageFilter.
std::array<Chip, 8> chips() {
    return {
        Chip{"all", FilterBar::tr("All"), FilterBar::tr("Every image that can be used")},
        Chip{"noCaption", FilterBar::tr("No caption"), FilterBar::tr("Trained with no caption of their own")},
        Chip{"tooSmall", FilterBar::tr("Too small"),
             FilterBar::tr("Enlarged to fill their bucket, which teaches blur")},
        Chip{"cropped", FilterBar::tr("Heavily cropped"), FilterBar::tr("More than a fifth is cut away")},
        Chip{"duplicates", FilterBar::tr("Near-duplicates"), FilterBar::tr("Images that look alike, side by side")},
        Chip{"leftOut", FilterBar::tr("Left out"), FilterBar::tr("Kept out of the run, but not deleted")},
        Chip{"unpairedFilter", FilterBar::tr("Unpaired"),
             FilterBar::tr("Targets with no reference, and references with no target. Neither is used.")},
        Chip{"problemsFilter", FilterBar::tr("Problems"),
             FilterBar::tr("Files that cannot be used, and notes on how the rest were read")},
    };
}

constexpr int unpairedChip = static_cast<int>(ImageFilter::Unpaired);
constexpr int problemsChip = static_cast<int>(ImageFilter::Problems);

} // namespace

FilterBar::FilterBar(const DatasetDocument& dataset, ImageListModel& model)
    : m_data(dataset), m_model(model), m_search(lineEdit(tr("Search"), "search")) {
    QBoxLayout* line = row({}, 2);
    for (const Chip& chip : chips()) {
        QPushButton* each = button({}, chip.name, "chip");
        each->setCheckable(true);
        each->setToolTip(chip.help);
        m_chips.addButton(each, line->count());
        line->addWidget(each);
    }
    m_chips.button(0)->setChecked(true);
    m_search->setClearButtonEnabled(true);
    m_search->setMaximumWidth(260);
    m_search->setToolTip(tr("In captions and file names. Double quotes find a whole tag."));
    setLayout(row({line, Grow(), Grow{m_search, 10}}, 6));

    connect(m_search, &QLineEdit::textChanged, &m_debounce, qOverload<>(&QTimer::start));
    connect(&m_chips, &QButtonGroup::idClicked, this, &FilterBar::chipClicked);
    connect(&m_chips, &QButtonGroup::idClicked, this, &FilterBar::apply);
    connect(new QShortcut(QKeySequence::Find, this), &QShortcut::activated, m_search, qOverload<>(&QWidget::setFocus));
    connect(&dataset, &DatasetDocument::closed, this, [this] { // A filter left on would hide the next images.
        const QSignalBlocker blocker(m_search);
        m_chips.button(0)->setChecked(true);
        m_search->clear();
        apply();
    });
}

void FilterBar::searchForTag(const QString& tag) {
    m_chips.button(0)->setChecked(true);
    m_search->setText('"' + tag + '"');
}

ImageFilter FilterBar::filter() const {
    return static_cast<ImageFilter>(m_chips.checkedId());
}

void FilterBar::apply() {
    m_model.setFilter(filter(), m_search->text());
    emit changed();
}

void FilterBar::showCounts() {
    const Findings& findings = m_data.dataset().findings;
    for (int id = 0; id <= problemsChip; ++id) {
        const int64_t count =
            id == problemsChip ? std::ssize(findings.problems) : m_model.count(static_cast<ImageFilter>(id));
        QAbstractButton* chip = m_chips.button(id);
        const QString title = chips().at(id).title;
        chip->setText(m_data.isScanning() ? title : QString("%1  %L2").arg(title).arg(count));
        if (id == problemsChip && count == 0 && !findings.notes.empty())
            chip->setText(tr("Notes  %L1").arg(findings.notes.size()));
        if (id == unpairedChip)
            chip->setVisible(count > 0);
        if (id >= unpairedChip)
            setStyleClass(chip, count > 0 ? "chip-alert" : "chip");
    }
}

} // namespace burnish
