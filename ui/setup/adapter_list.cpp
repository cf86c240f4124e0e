#include "ui/setup/adapter_list.h"

#include "core/hub_cache.h"
#include "hub/model_download.h"
#include "recipe/consistency.h"
#include "ui/dialogs/model_dialog.h"
#include "ui/qt_conversions.h"
#include "ui/widgets/factories.h"
#include "ui/widgets/layouts.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QDoubleSpinBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace burnish {

AdapterList::AdapterList(RunSetup& setup)
    : m_setup(&setup), m_rows(column({}, 6)),
      m_add(choiceButton({tr("Add a LoRA…"), "addAdapter", [this] { chooseAdapter(); }}, "link")),
      m_purpose(named(paragraph(tr("This model is distilled. Its training adapter keeps training from undoing that, so "
                                   "that samples in few steps stay sharp."),
                                "help"),
                      "adapterPurpose")) {
    setLayout(column({m_purpose, m_rows, row({m_add, Grow()})}, 2));
    connect(&setup, &RunSetup::changed, this, &AdapterList::showRecipe);
    showRecipe();
}

void AdapterList::addLine() {
    const size_t index = m_lines.size();
    const auto numbered = [&](auto* widget, const QString& name, const QString& title) {
        return named(widget, QString("%1 %2").arg(name).arg(index),
                     tr("%1 of frozen adapter %L2").arg(title).arg(index + 1));
    };
    Line line{.name = numbered(new QLineEdit, "adapterName", tr("File")),
              .strength = numbered(new QDoubleSpinBox, "adapterStrength", tr("Strength")),
              .during = numbered(
                  comboBox({}, {}, {tr("In training only"), tr("In samples only"), tr("In training and samples")}),
                  "adapterDuring", tr("Use"))};
    line.name->setReadOnly(true);
    line.during->setMinimumWidth(204);
    line.strength->setRange(-100, 100);
    line.strength->setSingleStep(0.1);
    line.strength->setButtonSymbols(QAbstractSpinBox::NoButtons);
    line.strength->setFixedWidth(72);
    line.strength->setKeyboardTracking(false);
    QPushButton* remove = numbered(button("×", {}, "chip"), "removeAdapter", tr("Removal"));
    QPushButton* fetch = numbered(button(tr("Download…"), {}, "link"), "downloadAdapter", tr("Download"));
    QPushButton* skip = numbered(button(tr("Go without"), {}, "link"), "skipAdapter", tr("Omission"));
    line.offer = widgetWithLayout(
        row({label(tr("It is not on this machine yet. Start downloads it first."), "help"), fetch, skip, Grow()}, 8));
    line.offer->hide();
    line.whole = widgetWithLayout(column(
        {row({Grow{line.name}, label(tr("Strength"), "quiet"), line.strength, line.during, remove}, 6), line.offer},
        0));
    m_rows->addWidget(line.whole);
    const std::array<QWidget*, 7> order{line.name, line.strength, line.during, remove, fetch, skip, m_add};
    setTabOrder(m_add->previousInFocusChain(), order.front());
    for (size_t place = 1; place < order.size(); ++place)
        setTabOrder(order.at(place - 1), order.at(place));

    connect(line.strength, &QDoubleSpinBox::valueChanged, this,
            [=, this](double value) { edit([=](Adapters& all) { all.at(index).strength = value; }); });
    connect(line.during, &QComboBox::activated, this, [=, this](int choice) {
        edit([=](Adapters& all) { all.at(index).during = static_cast<AdapterUse>(choice); });
    });
    for (const QPushButton* each : {remove, skip})
        connect(each, &QPushButton::clicked, this,
                [=, this] { edit([=](Adapters& all) { all.erase(all.begin() + static_cast<ptrdiff_t>(index)); }); });
    connect(fetch, &QPushButton::clicked, this, [=, this] { download(index); });
    m_lines.push_back(line);
}

void AdapterList::edit(const std::function<void(Adapters&)>& change) {
    Adapters adapters = m_setup->choices().recipe().model.adapters;
    change(adapters);
    m_setup->setAdapters(std::move(adapters));
}

void AdapterList::chooseAdapter() {
    auto* dialog = new ModelDialog(window(), tr("Choose a frozen adapter"), "");
    dialog->setMachine(m_setup->machine());
    connect(dialog, &ModelDialog::chosen, this,
            [this](const std::string& path) { edit([&](Adapters& all) { all.push_back({path}); }); });
    dialog->open();
}

// The dialog shows its size and licence first, and also takes a copy that the user has.
void AdapterList::download(size_t index) {
    const std::string id = m_paths.at(index);
    auto* dialog = new ModelDialog(window(), tr("Download the frozen adapter"), id);
    connect(dialog, &ModelDialog::chosen, this, [=, this](const std::string& path) {
        m_paths.clear();
        edit([&](Adapters& all) {
            for (FrozenAdapterSettings& adapter : all)
                if (adapter.path == id)
                    adapter.path = path;
        });
    });
    dialog->open();
    dialog->accept(); // Looks it up.
}

void AdapterList::showRecipe() {
    const Adapters& adapters = m_setup->choices().recipe().model.adapters;
    while (m_lines.size() < adapters.size())
        addLine();
    std::vector<std::string> paths;
    for (size_t index = 0; index < m_lines.size(); ++index) {
        const Line& line = m_lines[index];
        line.whole->setVisible(index < adapters.size());
        if (index >= adapters.size())
            continue;
        const FrozenAdapterSettings& adapter = adapters[index];
        paths.push_back(adapter.path);
        if (line.name->text() != toQt(adapter.path)) // Otherwise a selection would be lost.
            line.name->setText(toQt(adapter.path));
        const QSignalBlocker blocker(line.strength);
        if (line.strength->value() != adapter.strength) // Otherwise what is being typed would be lost.
            line.strength->setValue(adapter.strength);
        line.during->setCurrentIndex(static_cast<int>(adapter.during));
    }
    m_purpose->setVisible(hasTrainingAdapter(m_setup->choices().defaults()) &&
                          hasTrainingAdapter(m_setup->choices().recipe()));
    if (std::exchange(m_paths, paths) != paths)
        offerDownloads();
}

void AdapterList::offerDownloads() {
    m_search.start(
        [paths = m_paths](const auto&) {
            std::vector<bool> areMissing;
            areMissing.reserve(paths.size());
            for (const std::string& path : paths)
                areMissing.push_back(isHubId(path) && !isFetched(path));
            return areMissing;
        },
        [this](const std::vector<bool>& areMissing) {
            for (size_t index = 0; index < m_lines.size(); ++index)
                m_lines[index].offer->setVisible(index < areMissing.size() && areMissing[index]);
        });
}

} // namespace burnish
