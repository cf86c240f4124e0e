#include "ui/pages/data_page.h"

#include "ui/data/caption_status.h"
#include "ui/data/data_header.h"
#include "ui/data/dataset_view.h"
#include "ui/data/drop_targets.h"
#include "ui/dialogs/caption_dialog.h"
#include "ui/pages/welcome_page.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/layouts.h"

namespace burnish {

DataPage::DataPage(Workspace& workspace) : m_welcome(new WelcomePage) {
    RunSetup& setup = workspace.setup;
    auto* header = new DataHeader(setup, workspace.controller);
    auto* captionStatus = new CaptionStatus(workspace.captionWriter);
    auto* view = new DatasetView(setup, widgetWithLayout(column({header, captionStatus}, 8)));
    const auto* targets = new DropTargets(view);
    addWidget(m_welcome);
    addWidget(view);

    connect(targets, &DropTargets::droppedAsDataset, this, &DataPage::openRequested);
    connect(targets, &DropTargets::droppedAsRegularisation, this, &DataPage::regularisationRequested);
    connect(header, &DataHeader::captionsRequested, this,
            [this, view, &workspace] { (new CaptionDialog(this, workspace, {view->selection()}))->open(); });
    connect(captionStatus, &CaptionStatus::resumeRequested, this,
            [=, this, &workspace](const std::string& offeredModel) {
                if (const std::vector<size_t> images = workspace.captionWriter.lastImages(); images.empty())
                    captionStatus->hide();
                else if (header->canWriteCaptions())
                    (new CaptionDialog(this, workspace, {images, true, offeredModel}))->open();
            });
    connect(captionStatus, &CaptionStatus::undoRequested, &setup.editor(), &DatasetEditor::undoLatestJob);
    connect(captionStatus, &CaptionStatus::reviewRequested, view, &DatasetView::editCaptions);
    connect(header, &DataHeader::folderRequested, this, &DataPage::browseFolders);
    connect(header, &DataHeader::filesRequested, this, &DataPage::browseFiles);
    connect(m_welcome, &WelcomePage::folderRequested, this, &DataPage::browseFolders);
    connect(m_welcome, &WelcomePage::filesRequested, this, &DataPage::browseFiles);
    connect(&setup, &RunSetup::changed, this,
            [this, &setup] { setCurrentIndex(setup.choices().recipe().data.empty() ? 0 : 1); });
}

void DataPage::browseFolders() {
    askForFolder(this, tr("Choose a folder of images"),
                 [this](const fs::path& folder) { emit openRequested({folder}); });
}

void DataPage::browseFiles() {
    askForFiles(this, tr("Choose images, an archive, Parquet, a table of captions or a dataset file"),
                [this](const std::vector<fs::path>& files) { emit openRequested(files); });
}

} // namespace burnish
