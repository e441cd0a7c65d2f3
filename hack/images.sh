#!/usr/bin/env bash
# Usage: images.sh DIRECTORY VERSION REPOSITORY PROGRAM...
# Writes an image archive for each program, with Apache YuniKorn's entry point and form of tag.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p "$1/images"
out=$(cd "$1/images" && pwd) version=$2 repository=$3
shift 3
arch=$(go env GOARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
GOOS='' GOARCH='' go build -C hack/image -o "$work/image" .

for program; do
	root=$work/$program
	name=${program#yunikorn-}
	tag=${name%-controller}-$version
	entrypoint=("/$program")
	GOOS=linux hack/stage.sh "$root" "$program"

	if [[ $name == scheduler-plugin ]]; then
		cp deploy/scheduler-config.yaml "$root/"
		entrypoint+=(--bind-address=0.0.0.0 --config=/scheduler-config.yaml)
	fi
	# For a Prometheus behind HTTPS, as the source of measured load.
	authorities=/etc/ssl/certs/ca-certificates.crt
	if [[ $name == scheduler* && -f $authorities ]]; then
		mkdir -p "$root${authorities%/*}"
		cp "$authorities" "$root$authorities"
	fi

	"$work/image" -root "$root" -arch "$arch" -name "$repository:$tag" -out "$out/$tag-$arch.tar" "${entrypoint[@]}"
	echo "$out/$tag-$arch.tar holds $repository:$tag"
done
