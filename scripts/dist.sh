#!/usr/bin/env bash
# Builds the release archives and their checksums into dist/. The same commit and the same Go
# give the same bytes. It needs GNU tar.
#
# VERSION names the release, OUT another folder, and TARGETS limits the systems, as in TARGETS=linux/amd64.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

version=${VERSION:-$(git describe --tags --always --dirty --abbrev=12)}
epoch=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
out=${OUT:-dist}
tar=$(command -v gtar || command -v tar)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() { # FOLDER, with GOOS and GOARCH
  GOFLAGS='' GOAMD64=v1 GOARM64=v8.0 CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags urfave_cli_no_docs \
    -ldflags "-s -w -X github.com/irin/irin/internal/cli/cmdline.version=$version" -o "$1/" ./cmd/...
}

# What every archive has besides the binaries, some of which those themselves print.
common=$work/common
share=$common/share
mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/irin}
build "$work/host"
for program in irin irind; do
  "$work/host/$program" man >"$share/man/man1/$program.1"
  "$work/host/$program" completion bash >"$share/bash-completion/completions/$program"
  "$work/host/$program" completion zsh >"$share/zsh/site-functions/_$program"
  "$work/host/$program" completion fish >"$share/fish/vendor_completions.d/$program.fish"
done
cp -R README.md CHANGELOG.md LICENSE docs examples "$share/doc/irin/"
mkdir "$share/doc/irin/scripts" # where the docs link to it
cp scripts/check-chain.sh "$share/doc/irin/scripts/"

# The binaries hold other people's code, whose licences go with it. Linux's have all that macOS's do.
GOOS=linux go list -deps -tags urfave_cli_no_docs -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... |
  LC_ALL=C sort -u | cat - <(echo "go $(go env GOROOT)") | while read -r module folder; do
  find "$folder" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) | LC_ALL=C sort |
    while read -r file; do printf '==== %s\n\n%s\n\n' "$module" "$(<"$file")"; done
done >"$share/doc/irin/THIRD-PARTY-LICENSES"

mkdir -p "$out"
rm -f "$out"/irin_*.tar.gz
for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
  name=irin_${version}_${target/\//_}
  cp -R "$common" "$work/$name"
  GOOS=${target%/*} GOARCH=${target#*/} build "$work/$name/bin"
  "$tar" --create --directory "$work" --format=ustar --sort=name --mtime="@$epoch" \
    --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX "$name" | gzip -n >"$out/$name.tar.gz"
done
(cd "$out" && sha256sum irin_*.tar.gz | tee SHA256SUMS)
