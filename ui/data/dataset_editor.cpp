#include "ui/data/dataset_editor.h"

#include "core/text.h"
#include "data/caption.h"
#include "data/caption_edit.h"
#include "train/errors.h"
#include "ui/conversions.h"

namespace burnish {

struct DatasetEditor::Rewrite {
    std::vector<size_t> pictures;
    std::vector<CaptionEdit> edits;  // One for each of them.
    std::vector<FileChange> changes; // The writer's alone.
    int generation = 0;
    const QUndoCommand* command = nullptr;
};

struct DatasetEditor::Outcome {
    bool wasWritten = false; // If only in part, there is also an error.
    std::optional<Error> error;
};

class DatasetEditor::Command final : public QUndoCommand {
public:
    Command(const QString& text, std::function<void(bool forwards)> apply)
        : QUndoCommand(text), m_apply(std::move(apply)) {}

    void redo() override { m_apply(true); }
    void undo() override { m_apply(false); }

private:
    std::function<void(bool forwards)> m_apply;
};

DatasetEditor::DatasetEditor(OpenDataset& data) : m_data(data) {
    m_writer.setMaxThreadCount(1);
    connect(&data, &OpenDataset::aboutToClose, this, [this] {
        ++m_generation;
        m_history.clear();
        m_unsaved.clear();
    });
}

bool DatasetEditor::canEdit(size_t picture) const {
    return !m_data.isScanning() && !m_data.pictures().at(picture).captionFile.empty();
}

void DatasetEditor::setCaptions(const std::map<size_t, std::string>& texts) {
    const std::vector<DatasetPicture>& pictures = m_data.pictures();
    std::map<std::string_view, std::string> byFile;
    for (const auto& [index, text] : texts)
        if (canEdit(index) && tidyCaption(text) != pictures[index].text)
            byFile[pictures[index].captionFile] = tidyCaption(text);
    if (byFile.empty())
        return;

    const auto rewrite = std::make_shared<Rewrite>(Rewrite{.generation = m_generation});
    for (size_t index = 0; index < pictures.size(); ++index) { // Pictures that share a file change together.
        if (const auto found = byFile.find(pictures[index].captionFile); found != byFile.end()) {
            rewrite->pictures.push_back(index);
            rewrite->edits.push_back({pictures[index].captionFile, pictures[index].text, found->second});
        }
    }
    auto* command = new Command(tr("editing %1").arg(toQt(counted(std::ssize(byFile), "caption"))),
                                [this, rewrite](bool forwards) { write(rewrite, forwards); });
    rewrite->command = command;
    m_history.push(command);
}

void DatasetEditor::setLeftOut(const std::vector<size_t>& pictures, bool leftOut) {
    const auto keyOf = [&](size_t index) {
        return std::pair(m_data.pictures()[index].source, m_data.pictures()[index].file.name);
    };
    std::set<std::pair<size_t, std::string>> names; // The recipe leaves out by name, so namesakes go together.
    for (const size_t index : pictures)
        names.insert(keyOf(index));
    std::vector<size_t> changing;
    for (size_t index = 0; index < m_data.pictures().size(); ++index)
        if (m_data.pictures()[index].leftOut != leftOut && names.contains(keyOf(index)))
            changing.push_back(index);
    if (changing.empty() || m_data.isScanning())
        return;
    const QString text =
        (leftOut ? tr("leaving out %1") : tr("putting back %1")).arg(toQt(counted(std::ssize(changing), "picture")));
    m_history.push(new Command(text, [this, changing, leftOut](bool forwards) {
        m_data.edit([&](std::vector<DatasetPicture>& all) {
            for (const size_t index : changing)
                all[index].leftOut = leftOut == forwards;
        });
    }));
}

void DatasetEditor::showTexts(const Rewrite& rewrite, bool after) {
    m_data.edit([&](std::vector<DatasetPicture>& pictures) {
        for (size_t index = 0; index < rewrite.pictures.size(); ++index)
            pictures[rewrite.pictures[index]].text = after ? rewrite.edits[index].after : rewrite.edits[index].before;
    });
}

void DatasetEditor::write(const std::shared_ptr<Rewrite>& rewrite, bool forwards) {
    ++m_writesPending;
    m_unsaved.insert(rewrite->pictures.begin(), rewrite->pictures.end());
    showTexts(*rewrite, forwards);
    // NOLINTBEGIN(clang-analyzer-cplusplus.NewDeleteLeaks): the queued event owns the call.
    m_writer.start([this, rewrite, forwards] {
        Outcome outcome;
        try {
            if (forwards)
                applyChanges(rewrite->changes = planEdits(rewrite->edits));
            else
                outcome.error = undoChanges(rewrite->changes);
            outcome.wasWritten = true;
        } catch (...) {
            outcome.error = currentError();
        }
        QMetaObject::invokeMethod(this, [this, rewrite, forwards, outcome] { finish(*rewrite, forwards, outcome); });
    });
    // NOLINTEND(clang-analyzer-cplusplus.NewDeleteLeaks)
}

void DatasetEditor::finish(Rewrite& rewrite, bool forwards, const Outcome& outcome) {
    --m_writesPending;
    if (rewrite.generation == m_generation) {
        for (const size_t picture : rewrite.pictures)
            m_unsaved.erase(m_unsaved.find(picture));
        if (!outcome.wasWritten) {
            forget(std::exchange(rewrite.command, nullptr));
            showTexts(rewrite, !forwards);
        }
    }
    emit m_data.edited(); // What was unsaved is so no longer.
    if (const std::optional<Error>& error = outcome.error) {
        const bool wasTyped = forwards && rewrite.edits.size() == 1;
        emit failed({error->kind(), error->problem(),
                     concat(error->remedy(),
                            wasTyped ? concat(" You wrote: ", rewrite.edits.front().after.substr(0, 1000)) : "")});
    }
}

// The stack deletes an obsolete command, without running it, when it next passes over it.
void DatasetEditor::forget(const QUndoCommand* command) {
    for (int index = 0; index < m_history.count(); ++index) {
        if (m_history.command(index) != command)
            continue;
        const_cast<QUndoCommand*>(command)->setObsolete(true);
        if (index + 1 == m_history.index())
            m_history.undo();
        else if (index == m_history.index())
            m_history.redo();
        return;
    }
}

} // namespace burnish
