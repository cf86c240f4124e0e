#include "app/command_outline.h"

#include "core/text.h"

#include <CLI/CLI.hpp>

namespace burnish {
namespace {

// CLI11 exposes the choices only within the name of the type, as in TEXT:{fp16,fp32}.
std::vector<std::string> choicesOf(const CLI::Option& option) {
    const std::string type = option.get_type_name();
    const size_t start = type.find('{');
    return start == std::string::npos ? std::vector<std::string>()
                                      : split(type.substr(start + 1, type.find('}') - start - 1), ',');
}

} // namespace

std::vector<CommandOutline> outlineOf(const CLI::App& program) {
    std::vector<CommandOutline> commands;
    for (const CLI::App* command :
         program.get_subcommands([](const auto* each) { return !each->get_group().empty(); })) {
        commands.push_back({command->get_name(), command->get_description()});
        for (const CLI::Option* option : command->get_options())
            commands.back().options.push_back({option->get_name(), option->get_description(), choicesOf(*option),
                                               option->get_items_expected_max() > 0, option->get_required()});
    }
    return commands;
}

} // namespace burnish
