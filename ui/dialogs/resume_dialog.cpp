#include "ui/dialogs/resume_dialog.h"

#include "core/error.h"
#include "core/text.h"
#include "ui/dialogs/dialog.h"
#include "ui/widgets/file_dialogs.h"

#include <QFormLayout>
#include <QLineEdit>
#include <QPlainTextEdit>

namespace burnish {

ResumeDialog::ResumeDialog(QWidget* parent, fs::path from, const QString& runName, const Recipe& recipe,
                           bool isFinished)
    : QDialog(parent), m_from(std::move(from)), m_recipe(recipe), m_error(named(paragraph({}, "warning"), "invalid")),
      m_form(new QFormLayout), m_more(named(new QPlainTextEdit, "more", tr("Other settings"))),
      m_schedule(comboBox(tr("Learning rate"), "schedule",
                          {tr("Restart its schedule, if it has decayed"), tr("Hold it at its peak"),
                           tr("Stretch its schedule over all the steps")})) {
    m_form->setHorizontalSpacing(16);
    m_form->setVerticalSpacing(8);
    if (recipe.epochs > 0)
        m_form->addRow(tr("Total epochs"), addField("epochs", toText(recipe.epochs)));
    else
        m_form->addRow(tr("Total steps"), addField("steps", toText(recipe.steps)));
    m_form->addRow(tr("Learning rate"), m_schedule);
    m_schedule->setEnabled(recipe.schedule.kind != ScheduleKind::Constant);
    m_schedule->setCurrentIndex(m_schedule->isEnabled() ? Restart : Hold);
    m_form->addRow(tr("Batch size"), addField("batch_size", toText(recipe.batchSize)));
    for (size_t index = 0; index < recipe.groups.size(); ++index) {
        const Group& group = recipe.groups[index];
        m_form->addRow(label(tr("Learning rate of “%1”").arg(toQt(group.name))),
                       addField(concat("groups.", index, ".lr"), toText(group.learningRate)));
    }
    addFolderField(tr("Model"), "model.base", recipe.model.base);
    for (size_t index = 0; index < recipe.data.size(); ++index) {
        const DataSource& source = recipe.data[index];
        addFolderField(source.prior ? tr("Regularisation images") : tr("Images"), concat("data.", index, ".path"),
                       source.path);
        if (source.references.size() == 1) // Several are a list, for "Other settings".
            addFolderField(tr("References"), concat("data.", index, ".references"), source.references.front());
    }

    if (recipe.data.empty()) // An imported run may have none yet.
        addFolderField(tr("Images"), "data.0.path", {});
    m_error->setMinimumHeight(2 * fontMetrics().lineSpacing());
    connect(m_more, &QPlainTextEdit::textChanged, this, &ResumeDialog::check);
    setStyleClass(m_more, "field");
    m_more->setPlaceholderText(tr("One on each line, such as ema=0.999"));
    m_more->setTabChangesFocus(true);
    m_more->setFixedHeight(72);
    m_form->addRow(tr("Other settings"), m_more);

    layOutDialog(
        *this, (isFinished ? tr("Train %1 further") : tr("Resume %1")).arg(runName),
        column({paragraph(tr("You see what will change before anything is touched."), "quiet"), m_form, m_error}),
        {{tr("Continue"), "continue", [this] { emit chosen(request()); }}});
    setAttribute(Qt::WA_DeleteOnClose, false); // It is reopened with its edits if the resume is refused.
    for (int row = 0; row < m_form->rowCount(); ++row)
        m_form->itemAt(row, QFormLayout::LabelRole)->widget()->setMinimumHeight(32); // Level with its field.
    if (const int64_t length = std::max(recipe.steps, recipe.epochs); isFinished)
        m_fields.front().edit->setText(QString::number(length + (length + 1) / 2));
    m_fields.front().edit->setFocus();
    m_fields.front().edit->selectAll();
}

QLineEdit* ResumeDialog::addField(const std::string& key, const std::string& value) {
    auto* edit = new QLineEdit(toQt(value));
    edit->setObjectName(toQt(key));
    connect(edit, &QLineEdit::textChanged, this, &ResumeDialog::check);
    return m_fields.emplace_back(Field{key, edit->text(), edit}).edit;
}

void ResumeDialog::addFolderField(const QString& title, const std::string& key, const fs::path& folder) {
    QLineEdit* edit = addField(key, folder);
    edit->setAccessibleName(title);
    QPushButton* browse = button(tr("Choose…"), "choose");
    browse->setAutoDefault(false);
    connect(browse, &QPushButton::clicked, this,
            [=, this] { askForFolder(this, title, [edit](const fs::path& path) { edit->setText(toQt(path)); }); });
    m_form->addRow(title, row({Grow{edit}, browse}, 8));
}

TrainRequest ResumeDialog::request() const {
    TrainRequest request{.from = m_from};
    for (const Field& field : m_fields)
        if (field.edit->text() != field.stored)
            request.draft.addLiteral(field.key, field.edit->text().trimmed().toStdString(), "In the form");
    if (m_schedule->currentIndex() == Hold)
        request.draft.addAssignment("schedule.name=constant");
    else if (m_schedule->currentIndex() == Stretch)
        request.draft.addAssignment("schedule.from_step=0");
    for (const QString& line : m_more->toPlainText().split('\n'))
        if (!line.trimmed().isEmpty())
            request.draft.addAssignment(line.toStdString(), "The setting");
    return request;
}

void ResumeDialog::check() {
    std::optional<Error> problem;
    try {
        requireTrainable(request().draft.layOver(m_recipe));
    } catch (const Error& error) {
        problem = error;
    }
    m_error->setText(problem ? toSentence(problem->withRemedy()) : QString());
    findChild<QPushButton*>("continue")->setEnabled(!problem);
}

} // namespace burnish
