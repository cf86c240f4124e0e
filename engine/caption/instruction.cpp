#include "caption/instruction.h"

#include "core/text.h"

#include <algorithm>

namespace burnish {
namespace {

const char* whatToDescribe(Goal goal, bool hasTrigger) {
    if (goal == Goal::Style)
        return "Describe only what is shown: the subjects, what they do, the setting and the layout. Do not mention "
               "the "
               "style, the medium, the technique or the palette.";
    if (hasTrigger && goal != Goal::Full)
        return "Its main subject is called [trigger]. Use that name, and do not describe the subject's permanent "
               "features. Describe its pose, action and clothing, the setting, the lighting and the camera angle.";
    if (goal == Goal::Subject)
        return "Name the main subject with a plain noun, and do not describe its permanent features. Describe its "
               "pose, "
               "action and clothing, the setting, the lighting and the camera angle.";
    return "Describe the subjects, what they do, the setting, the lighting and the style.";
}

} // namespace

CaptionLength captionLengthFor(const std::string& model, const FamilySpec* family) {
    for (const FamilySpec& each : familySpecs())
        if (std::ranges::count(each.catalogue, model, &CatalogueModel::base) > 0)
            family = &each;
    return model != starterModel && family != nullptr && family->suitsShortCaptions ? CaptionLength::Short
                                                                                    : CaptionLength::Long;
}

std::string captionInstruction(Goal goal, bool hasTrigger, CaptionLength length) {
    return concat(length == CaptionLength::Short
                      ? "Write a concise caption for this image, of up to 45 words. "
                      : "Write a detailed caption for this image, in one paragraph of about 100 words. ",
                  whatToDescribe(goal, hasTrigger));
}

int64_t maxTokensFor(CaptionLength length) {
    return length == CaptionLength::Short ? 70 : 200;
}

} // namespace burnish
