#!/bin/sh
# Prints a C file that holds the given Lua files, for modules.c. Paths start with lua/.
set -eu

echo '#include "bind/modules.h"'
index=0
for file in "$@"; do
    index=$((index + 1))
    echo "static const unsigned char text_${index}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '};'
done
echo 'const embedded_module embedded_modules[] = {'
index=0
for file in "$@"; do
    index=$((index + 1))
    name=$(echo "${file#lua/}" | sed 's/\.lua$//; s|/init$||; s|/|.|g')
    echo "{\"$name\", \"@${file#lua/}\", text_$index, sizeof text_$index},"
done
echo '{0}};'
