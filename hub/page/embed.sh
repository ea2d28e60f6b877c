#!/usr/bin/env bash
# embed.sh FILE...: prints assembly in which a file such as app.js is the string fleetprof_page_app_js.
set -euo pipefail

echo '.section .note.GNU-stack,"",@progbits'
echo '.section .rodata'
for file in "$@"; do
  name=${file##*/}
  symbol=fleetprof_page_${name//./_}
  printf '.globl %s\n.hidden %s\n%s:\n' "$symbol" "$symbol" "$symbol"
  od -An -v -tu1 "$file" | sed -E 's/^ +/.byte@/; s/ +/,/g; s/@/ /'
  echo '.byte 0'
done
