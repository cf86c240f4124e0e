#include "recipe/importers/command_line.h"

#include "core/glob.h"
#include "core/text.h"

#include <algorithm>

namespace burnish {
namespace {

std::string withoutQuotes(std::string text) {
    for (const char* quote : {"\"", "'", "“", "”", "‘", "’"})
        text = join(split(text, quote), "");
    return text;
}

// Drops the separators after a value, and the brackets that close the list around it.
std::string bareValue(std::string value) {
    const auto count = [&](const char* letters) {
        return std::ranges::count_if(
            value, [&](char each) { return std::string_view(letters).find(each) != std::string::npos; });
    };
    int64_t unopened = count("]})") - count("[{(");
    while (value.ends_with(',') || value.ends_with(';') ||
           (!value.empty() && std::string_view("]})").find(value.back()) != std::string::npos && unopened-- > 0))
        value.pop_back();
    return value;
}

// Lines are continued by \ in sh, ^ in cmd and ` in PowerShell, and in a post by starting with an option.
std::vector<std::string> joinedLinesOf(const std::string& script) {
    std::vector<std::string> lines;
    bool continues = false;
    for (const std::string& each : split(script, '\n')) {
        const std::string line(trimmed(each.substr(0, each.find(" #"))));
        if (line.starts_with('#') || line.starts_with("::") || asciiLower(line).starts_with("rem "))
            continue;
        if (lines.empty() || !(continues || line.starts_with("--")))
            lines.emplace_back();
        continues = line.ends_with('\\') || line.ends_with('^') || line.ends_with('`');
        lines.back() += line.substr(0, line.size() - (continues ? 1 : 0)) + " ";
    }
    return lines;
}

// The words of each. An operator or a redirection ends a command.
std::vector<std::vector<std::string>> commandsOf(const std::string& script) {
    std::vector<std::vector<std::string>> commands;
    for (const std::string& line : joinedLinesOf(script)) {
        commands.emplace_back();
        for (const std::string& word : splitArguments(line)) {
            const bool isOperator = word.find_first_not_of("&|;") == std::string::npos || matchesGlob(">*", word) ||
                                    matchesGlob("[12&]>*", word);
            if (!isOperator)
                commands.back().push_back(word.substr(0, word.size() - (word.ends_with(';') ? 1 : 0)));
            if (isOperator || word.ends_with(';'))
                commands.emplace_back();
        }
    }
    return commands;
}

std::string trainingScriptOf(const std::string& word) {
    const std::string name = withoutQuotes(word.substr(word.find_last_of("/\\") + 1));
    return matchesGlob("*train*.py", name) || name == "fine_tune.py" ? name : "";
}

} // namespace

std::vector<std::string> splitArguments(const std::string& text) {
    std::vector<std::string> words(1);
    bool isQuoted = false;
    for (const char letter : text) {
        if (letter == '"')
            isQuoted = !isQuoted;
        else if (isQuoted || static_cast<unsigned char>(letter) > ' ')
            words.back() += letter;
        else
            words.emplace_back();
    }
    std::erase(words, "");
    return words;
}

FlatSettings parseOptions(const std::vector<std::string>& words) {
    std::map<std::string, std::vector<std::string>> options;
    std::string name;
    for (const std::string& word : words) {
        if (!word.starts_with("--")) {
            options[name].push_back(word);
            continue;
        }
        const size_t equals = word.find('=');
        name = word.substr(2, equals - 2);
        options[name] = equals != std::string::npos ? std::vector{word.substr(equals + 1)} : std::vector<std::string>();
    }
    FlatSettings flat;
    for (const auto& [key, values] : options) {
        const std::string text = join(values, "\n");
        const bool isQuoted = text.starts_with('\'') && text.ends_with('\'');
        flat[key] = isQuoted ? withoutQuotes(join(values, " ")) : text;
        if (values.empty())
            flat[key] = "true";
    }
    return flat;
}

FlatSettings parseArguments(const std::string& text) {
    constexpr const char* nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const std::vector<std::string> pieces = split(withoutQuotes(text), text.find('=') != std::string::npos ? '=' : ':');
    FlatSettings arguments;
    std::string name;
    for (size_t index = 0; index < pieces.size(); ++index) { // Each is a value, and then the next name.
        const std::string piece(trimmed(pieces[index]));
        const size_t end = index + 1 < pieces.size() ? piece.find_last_not_of(nameLetters) + 1 : piece.size();
        std::vector<std::string> words = splitArguments(piece.substr(0, end));
        std::erase_if(words, [](const std::string& word) { return word.starts_with("--"); });
        std::string value = join(words, "");
        if (name.empty())
            value.erase(0, value.find_first_not_of("[{("));
        arguments[name] += bareValue(value);
        name = piece.substr(end);
        if (!name.empty())
            arguments[name].clear();
    }
    return arguments;
}

FlatSettings readScript(const std::string& text) {
    FlatSettings options;
    FlatSettings exported;
    for (const std::vector<std::string>& words : commandsOf(text)) {
        if (words.size() > 1 && words.front() == "export")
            exported[words[1].substr(0, words[1].find('='))] = words[1].substr(words[1].find('=') + 1);
        const auto script =
            std::ranges::find_if(words, [](const auto& word) { return !trainingScriptOf(word).empty(); });
        if (script == words.end())
            continue;
        if (!options.empty()) {
            options["next_script"] = trainingScriptOf(*script);
            break;
        }
        options = parseOptions({script + 1, words.end()});
        FlatSettings launcher = parseOptions({words.begin(), script});
        launcher.erase("config_file"); // Accelerate's own.
        options.merge(launcher);
        options.erase("");
        options["script"] = trainingScriptOf(*script);
    }
    return options.empty() ? exported : options;
}

} // namespace burnish
