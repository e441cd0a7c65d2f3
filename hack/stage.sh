#!/usr/bin/env bash
# Usage: stage.sh DIRECTORY PROGRAM...
# Builds programs that need no shared library, and gathers the licences of what they link.
set -euo pipefail
cd "$(dirname "$0")/.."

out=$1
shift
packages=("${@/#/./cmd/}")
mkdir -p "$out/licenses"

flags='-s -w'
if [[ $(go env GOOS) == linux && $(go env CGO_ENABLED) == 1 ]]; then
	# The static C library cannot load its name service modules, so Go resolves
	# names itself. The linker warns of each function that would have used them.
	flags+=" -linkmode=external -extldflags '-static -Wl,--no-warnings' -X runtime.godebugDefault=netdns=go"
	echo 'These programs hold the C library of the machine that built them; see its licence (LGPL 2.1 for glibc).' \
		>"$out/licenses/libc.txt"
fi
go build -ldflags="$flags" -o "$out/" "${packages[@]}"

cp LICENSE "$out/"
[[ ! -f NOTICE ]] || cp NOTICE "$out/"
{
	echo "go $(go env GOROOT)"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "${packages[@]}"
} | sort -u | while read -r module directory; do
	mkdir -p "$out/licenses/$module"
	find "$directory/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' -o -iname 'patents*' \) \
		! -name '*.go' -exec install -m 644 {} "$out/licenses/$module/" \;
done
