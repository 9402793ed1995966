#!/bin/sh
# Lists this copy of Triwise in your own applications menu. Run it again if you move the folder.
set -eu
here=$(dirname "$(readlink -f "$0")")
share=${XDG_DATA_HOME:-$HOME/.local/share}
mkdir -p "$share/applications" "$share/icons/hicolor/scalable/apps"
cp "$here/triwise.svg" "$share/icons/hicolor/scalable/apps/"
# The Desktop Entry Specification escapes an Exec path twice: as an argument, then as a string.
program=$(printf '%s' "$here/triwise" | sed -e 's/["`$\\]/\\&/g' -e 's/\\/\\\\/g' -e 's/%/%%/g')
{
    grep -v '^Exec=' "$here/triwise.desktop"
    printf 'Exec="%s" %%f\n' "$program"
} >"$share/applications/triwise.desktop"
echo "Triwise is in your menu. To take it out, delete $share/applications/triwise.desktop"
