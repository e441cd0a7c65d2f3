#!/usr/bin/env bash
# Usage: dist.sh DIRECTORY VERSION PROGRAM...
# Writes the release archive, and the checksums of all archives of that version.
set -euo pipefail
cd "$(dirname "$0")/.."

out=$1 version=$2
shift 2
name=bridle_${version}_$(go env GOOS)_$(go env GOARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

hack/stage.sh "$work/$name" "$@"
cp -R README.md CHANGELOG.md deploy docs examples "$work/$name/"
rm -f "$work/$name"/deploy/*.go
# The chart and the manifest name the images of this version.
current=$(sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
sed -E "s/^(version|appVersion): .*/\1: $version/" deploy/chart/Chart.yaml >"$work/$name/deploy/chart/Chart.yaml"
sed "/ image: /s/-$current\"/-$version\"/" deploy/bridle.yaml >"$work/$name/deploy/bridle.yaml"

mkdir -p "$out"
tar -C "$work" -czf "$out/$name.tar.gz" "$name"
cd "$out"
checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
"${checksum[@]}" "bridle_${version}"_*.tar.gz | tee checksums.txt
