#include "recipe/methods.h"

#include "core/text.h"

#include <array>
#include <numeric>

namespace burnish {
namespace {

using Sizes = std::vector<int64_t>;

int64_t fanInOf(const Sizes& weight) {
    return std::accumulate(weight.begin() + 1, weight.end(), int64_t{1}, std::multiplies());
}

// The side of LoKr's small matrix, as LyCORIS chooses it.
int64_t gridSide(int64_t side, const AutoNumber& factor) {
    if (factor && side % *factor == 0)
        return std::min(*factor, side / *factor);
    int64_t best = 1;
    for (int64_t divisor = 2; divisor * divisor <= side && divisor <= factor.value_or(side); ++divisor)
        best = side % divisor == 0 ? divisor : best;
    return best;
}

Sizes magnitudeShape(DoraAxis axis, int64_t outputs, int64_t inputs) {
    return axis == DoraAxis::Inputs ? Sizes{1, inputs} : Sizes{outputs};
}

PartShapes lokrShapes(const Group& group, const Sizes& weight) {
    const Sizes grid{gridSide(weight[0], group.factor), gridSide(weight[1], group.factor)};
    Sizes tile = weight;
    tile[0] /= grid[0];
    tile[1] /= grid[1];
    if (2 * group.rank >= std::max(tile[0], tile[1])) // Its halves would be no smaller.
        return {{gridSuffix, grid}, {tileSuffix, tile}};
    return {{gridSuffix, grid}, {tileUpSuffix, {tile[0], group.rank}}, {tileDownSuffix, {group.rank, fanInOf(tile)}}};
}

} // namespace

std::string keyOf(Method method) {
    return asciiLower(titleOf(method));
}

std::string titleOf(Method method) {
    return std::array{"full", "LoRA", "DoRA", "LoHa", "LoKr", "embedding"}.at(static_cast<size_t>(method));
}

PartShapes adapterShapes(const Group& group, const Sizes& weight) {
    Sizes up{weight[0], group.rank};
    if (group.method == Method::Lokr)
        return lokrShapes(group, weight);
    if (const Sizes flat{group.rank, fanInOf(weight)}; group.method == Method::Loha)
        return {{firstUpSuffix, up}, {firstDownSuffix, flat}, {secondUpSuffix, up}, {secondDownSuffix, flat}};

    Sizes down = weight;
    down[0] = group.rank;
    up.resize(weight.size(), 1);
    PartShapes parts{{downSuffix, down}, {upSuffix, up}};
    if (group.method == Method::Dora)
        parts[magnitudeSuffix] = magnitudeShape(group.doraAxis, weight[0], weight[1]);
    return parts;
}

std::vector<Group> adaptersWith(const PartShapes& parts, const Sizes& weight) {
    Group group = formOf(parts);
    std::vector<AutoNumber> factors{std::nullopt};
    if (const auto grid = parts.find(gridSuffix);
        grid != parts.end() && grid->second.size() == 2 && std::ranges::min(grid->second) > 0)
        factors.insert(factors.end(),
                       {grid->second[0], grid->second[1], weight[0] / grid->second[0], weight[1] / grid->second[1]});
    std::vector<Group> groups;
    for (const AutoNumber& factor : factors) {
        group.factor = factor;
        if (factor != 0 && adapterShapes(group, weight) == parts)
            groups.push_back(group);
    }
    return groups;
}

bool fitTogether(const PartShapes& parts) {
    const auto sizesOf = [&](const char* suffix) { return parts.contains(suffix) ? parts.at(suffix) : Sizes(); };
    const auto isFilled = [](const Sizes& sizes) { return sizes.size() >= 2 && std::ranges::min(sizes) > 0; };
    const auto multiply = [&](const char* up, const char* down) {
        return isFilled(sizesOf(up)) && isFilled(sizesOf(down)) && fanInOf(sizesOf(up)) == sizesOf(down).front();
    };
    const Method method = methodOf(parts);
    if (method == Method::Loha)
        return parts.size() == 4 && multiply(firstUpSuffix, firstDownSuffix) &&
               sizesOf(secondUpSuffix) == sizesOf(firstUpSuffix) &&
               sizesOf(secondDownSuffix) == sizesOf(firstDownSuffix);
    if (method == Method::Lokr)
        return isFilled(sizesOf(gridSuffix)) &&
               (parts.size() == 2 ? isFilled(sizesOf(tileSuffix))
                                  : parts.size() == 3 && multiply(tileUpSuffix, tileDownSuffix));
    if (!multiply(upSuffix, downSuffix))
        return false;
    const std::optional<DoraAxis> axis = axisOf(parts);
    if (!axis)
        return parts.size() == 2;
    return parts.size() == 3 &&
           sizesOf(magnitudeSuffix) == magnitudeShape(*axis, sizesOf(upSuffix)[0], sizesOf(downSuffix)[1]);
}

Method methodOf(const PartShapes& parts) {
    if (parts.contains(gridSuffix))
        return Method::Lokr;
    if (parts.contains(firstUpSuffix))
        return Method::Loha;
    return parts.contains(magnitudeSuffix) ? Method::Dora : Method::Lora;
}

std::optional<DoraAxis> axisOf(const PartShapes& parts) {
    if (!parts.contains(magnitudeSuffix))
        return std::nullopt;
    return parts.at(magnitudeSuffix).size() > 1 ? DoraAxis::Inputs : DoraAxis::Outputs;
}

Group formOf(const PartShapes& parts) {
    return {.method = methodOf(parts), .rank = rankOf(parts), .doraAxis = axisOf(parts).value_or(DoraAxis::Inputs)};
}

int64_t rankOf(const PartShapes& parts) {
    for (const char* suffix : {downSuffix, firstDownSuffix, tileDownSuffix})
        if (parts.contains(suffix) && !parts.at(suffix).empty())
            return parts.at(suffix).front();
    const auto tile = parts.find(tileSuffix);
    return tile != parts.end() && tile->second.size() > 1 ? (std::max(tile->second[0], tile->second[1]) + 1) / 2 : 0;
}

bool isToken(const std::string& word) {
    return !word.empty() && word.size() <= 64 && word.find_first_of(".,:/\\") == std::string::npos &&
           std::ranges::none_of(word, [](unsigned char letter) { return letter <= ' '; });
}

std::vector<size_t> placesOfToken(const std::string& token, const std::string& text) {
    const std::string wanted = asciiLower(token);
    const std::string padded = concat(" ", asciiLower(text), " ");
    const auto joins = [&](size_t left) {
        return std::ranges::all_of(padded.substr(left, 2), [](char letter) {
            return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
        });
    };
    std::vector<size_t> places;
    for (size_t place = padded.find(wanted, 1); place != std::string::npos; place = padded.find(wanted, place + 1))
        if (!joins(place - 1) && !joins(place + wanted.size() - 1))
            places.push_back(place - 1);
    return places;
}

} // namespace burnish
