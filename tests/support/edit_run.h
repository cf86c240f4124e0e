#pragma once

#include "support/datasets.h"
#include "support/tiny_run.h"

namespace burnish::testing {

// An item of `data`: the same 80 kanji in two weights.
inline std::string thinToBold() {
    return concat("{path: ", testsFolder() / "fixtures/bold", ", references: ", testsFolder() / "fixtures/thin", "}");
}

// A LoRA on tiny-klein, from `pairs/before` to `pairs/after`. The targets are square or wide. Pair 3 has a second
// reference, and that of pair 4 is tall.
class EditRun : public TinyRun {
public:
    explicit EditRun(const Settings& settings = {})
        : TinyRun({concat("model=", tinyModel("tiny-klein")), "model.text_tokens=16", "batch_size=4", "buckets.step=8",
                   "groups=[{name: a, match: 'transformer.*_blocks.*', rank: 2, lr: 0.01}]", "preview.guidance=2"}) {
        for (int index = 0; index < 6; ++index) {
            const Size size = index % 2 == 0 ? Size{48, 48} : Size{72, 40};
            scratch.write(concat("pairs/after/", index, ".png"), png(index, size));
            scratch.write(concat("pairs/before/", index, index == 3 ? "_0" : "", ".png"),
                          png(10 + index, index == 4 ? Size{40, 80} : size));
        }
        scratch.write("pairs/before/3_1.png", png(20, {30, 30}));
        request.draft.addFile(scratch.write(
            "edit.yaml",
            "data: {path: pairs/after, references: pairs/before, caption: fix it, flip: true, random_crop: true}"));
        for (const std::string& setting : settings)
            request.draft.addAssignment(setting);
    }
};

} // namespace burnish::testing
