#pragma once

#include "hub/model_catalogue.h"
#include "ui/background_job.h"
#include "ui/preferences.h"

#include <QDialog>
#include <optional>

class QLabel;
class QLineEdit;
class QProgressBar;

namespace burnish {

class ModelList;

// Chooses a model from the list, by its hub id or by its path, and downloads it if it must. Nothing is downloaded
// before its licence and size have been shown.
class ModelDialog : public QDialog {
    Q_OBJECT

public:
    ModelDialog(QWidget* parent, const std::string& current, Preferences& preferences);
    // For one component of a model, so without the list. `suggested` is a hub id, or empty.
    ModelDialog(QWidget* parent, const QString& title, const std::string& suggested);

    // With the name of another machine that trains, a hub model is chosen without being downloaded here.
    void setMachine(const std::string& name) { m_machine = toQt(name); }

    // Takes the next step: looks the id up, downloads the model, or chooses it.
    void accept() override;

signals:
    // A value for `model.base` or a component's key. It is on this machine, unless another one trains.
    void chosen(const std::string& base);

private:
    struct Candidate {
        CatalogueModel model;
        bool isPresent = false;
    };

    explicit ModelDialog(QWidget* parent);

    static Candidate candidateFor(const std::string& typed, const BackgroundJob::Progress& progress);

    void layOut(const QString& title, QWidget* choices);
    QLayout* manualEntryRow(const QString& fileFilter);
    void listModels(const fs::path& comfyFolder, const std::string& current);
    void onSelectionChanged();
    void onTextEdited();
    void lookUp();
    void download();
    void choose(const std::string& base);
    void showProgress(int doneKibibytes, int totalKibibytes);
    void showError(const Error& error);
    void refresh();

    QString m_machine;
    ModelList* m_list = nullptr;
    QLineEdit* m_typed;
    QWidget* m_choices = nullptr;
    QLabel* m_subject;
    QLabel* m_details;
    QProgressBar* m_progress;
    std::optional<Candidate> m_candidate;
    BackgroundJob m_listing;
    BackgroundJob m_lookUp;
    BackgroundJob m_download;
};

} // namespace burnish
