#include "ui/pages/data_page.h"

#include "ui/data/data_header.h"
#include "ui/data/dataset_view.h"
#include "ui/data/drop_targets.h"
#include "ui/pages/welcome_page.h"
#include "ui/widgets/file_dialogs.h"

namespace burnish {

DataPage::DataPage(RunSetup& setup) : m_welcome(new WelcomePage) {
    auto* header = new DataHeader(setup);
    auto* view = new DatasetView(setup, header);
    const auto* targets = new DropTargets(view);
    addWidget(m_welcome);
    addWidget(view);

    connect(targets, &DropTargets::droppedAsDataset, this, &DataPage::openRequested);
    connect(targets, &DropTargets::droppedAsRegularisation, this, &DataPage::regularisationRequested);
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
    askForFiles(this, tr("Choose images, an archive, a table of captions or a kohya config"),
                [this](const std::vector<fs::path>& files) { emit openRequested(files); });
}

} // namespace burnish
