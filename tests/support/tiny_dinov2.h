#pragma once

#include "support/support.h"

namespace burnish::testing {

// While it lives, samples are scored with the DINOv2 in this folder, or with the hub's if it is empty.
class UsingDinov2 {
public:
    explicit UsingDinov2(const fs::path& folder = tinyModel("random-dinov2")) {
        qputenv("BURNISH_DINOV2", folder.c_str());
    }
    ~UsingDinov2() { qputenv("BURNISH_DINOV2", m_before); }
    UsingDinov2(const UsingDinov2&) = delete;
    UsingDinov2& operator=(const UsingDinov2&) = delete;

private:
    QByteArray m_before = qgetenv("BURNISH_DINOV2");
};

} // namespace burnish::testing
