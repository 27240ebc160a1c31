#!/usr/bin/env bash
# Usage: complete.bash COMPLETION LINE...
# Prints, for each line, the words that the completion offers at its end.
# shellcheck source=/dev/null
source "$1"
read -r function < <(complete -p tdetl | sed 's/.* -F //; s/ .*//')
for COMP_LINE in "${@:2}"; do
    COMP_POINT=${#COMP_LINE}
    "$function"
    echo "${COMPREPLY[*]}"
done
