#!/bin/sh
# Installs what is missing of the named programs and of the npm packages, then builds.
set -eu
cd "$(dirname "$0")/.."

has() {
  case $1 in
    pass-otp) PASSWORD_STORE_DIR=/nonexistent pass otp --help >/dev/null 2>&1 ;;
    gpg) command -v gpg >/dev/null && command -v gpg-agent >/dev/null ;;
    chromium) command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

package_for() {
  case $manager:$1 in
    dnf:gpg) echo gnupg2 ;;
    *:gpg) echo gnupg ;;
    apt-get:pass-otp) echo pass-extension-otp ;;
    apt-get:oathtool | dnf:oathtool) echo oathtool ;;
    *:oathtool) echo oath-toolkit ;;
    apt-get:ps) echo procps ;;
    *:ps) echo procps-ng ;;
    apt-get:script) echo bsdutils ;;
    dnf:script) echo util-linux-script ;;
    *:script) echo util-linux ;;
    *:bwrap) echo bubblewrap ;;
    *) echo "$1" ;;
  esac
}

for manager in apt-get dnf pacman brew none; do
  if has "$manager"; then break; fi
done
missing=
for program in "$@"; do
  has "$program" || missing="$missing $(package_for "$program")"
done

if [ -n "$missing" ]; then
  sudo=sudo
  [ "$(id -u)" != 0 ] || sudo=
  [ "$manager" = none ] || echo "Installing with $manager:$missing"
  # shellcheck disable=SC2086
  case $manager in
    apt-get) $sudo apt-get update -qq && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing ;;
    dnf) $sudo dnf install -y $missing ;;
    pacman) $sudo pacman -S --needed --noconfirm $missing ;;
    brew) brew install $missing ;;
    *) echo "Install these, then try again:$missing" >&2 && exit 1 ;;
  esac
fi

if ! cmp -s package-lock.json node_modules/.installed-lock.json; then
  echo "Installing the npm packages"
  npm ci --include=dev --ignore-scripts --no-audit --no-fund
  cp package-lock.json node_modules/.installed-lock.json
fi
node scripts/build.js
