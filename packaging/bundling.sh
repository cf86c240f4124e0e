# shellcheck shell=bash
# Copies the system's libraries, with their licences, for the packages and the GPU kit.

# Every Linux has these, and the system's own drivers need the system's own.
never_bundled='/(ld-linux-x86-64|lib(c|dl|gcc_s|m|mvec|pthread|resolv|rt|util|stdc\+\+))\.so'
# Their code is compiled into the program, or their data installed with it.
built_in=(kanjidic-xml libcli11-dev libgloo-dev libprotozero-dev libtomlplusplus-dev nlohmann-json3-dev)

# The system's libraries that these files need, directly or not.
libraries_of() {
    env -u LD_LIBRARY_PATH ldd "$@" | awk '$2 == "=>" && $3 ~ "^(/usr)?/lib/" { print $3 }' | grep -vE "$never_bundled" | sort -u
}

# credit PREFIX PACKAGE...: copies their licences, and says where their source is.
credit() {
    local licences=$1/share/doc/burnish/licences package
    for package in "${@:2}"; do install -Dm644 "/usr/share/doc/$package/copyright" "$licences/$package/copyright"; done
    dpkg-query -W -f '${Package}: apt-get source ${source:Package}=${source:Version}\n' "${@:2}" >>"$licences/sources.txt"
    sort -uo "$licences/sources.txt" "$licences/sources.txt"
}

# bundle PREFIX FOLDER FILE...: copies files of the system into a folder of lib/burnish, with credit.
bundle() {
    local owners
    install -Dm644 -t "$1/lib/burnish/$2" "${@:3}"
    # dpkg knows a file under /lib or under /usr/lib, though they are one folder.
    mapfile -t owners < <(readlink -f "${@:3}" | sed 's|^/usr||; s|^|*|' | xargs -d '\n' dpkg-query -S | cut -d: -f1 | sort -u)
    credit "$1" "${owners[@]}"
}

# drop_search_paths FOLDER. A library with a search path of its own would ignore the program's.
drop_search_paths() {
    local library
    for library in $(grep -rl /usr/lib "$1"); do
        [[ -z $(patchelf --print-rpath "$library") ]] || patchelf --remove-rpath "$library"
    done
}
