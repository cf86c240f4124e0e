#pragma once

#include "interop/export.h"
#include "runs/checkpoint_lookup.h"
#include "runs/export_target.h"

namespace burnish {

// The image that goes beside an export, if the request asks for one.
class CoverImage {
public:
    // Throws if there is no image, or its place is taken.
    CoverImage(const ExportRequest& request, const std::optional<Checkpoint>& checkpoint);

    void write() const;

private:
    ExportTarget m_target;
    std::optional<Image> m_image;
};

} // namespace burnish
