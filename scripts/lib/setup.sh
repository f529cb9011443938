# Sourced by the scripts. Installs what is missing, and nothing that is already there.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/ok-runtime
cd "$ROOT"
unset PYTHONDONTWRITEBYTECODE VIRTUAL_ENV
PATH=$PATH:$CACHE/uv/bin

X11_PACKAGES=(xvfb libxcb1 libxcb-randr0 libxcb-render0 libxcb-shm0 libxcb-xfixes0 dbus at-spi2-core)

system_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not Debian or Ubuntu: if what follows fails, install the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_uv() {
  command -v uv >/dev/null && return
  python3 -c 'import ensurepip' 2>/dev/null || system_packages python3-venv
  python3 -m venv "$CACHE/uv"
  "$CACHE/uv/bin/pip" install --quiet uv
}

# Makes .venv from the lock file, and puts it first on PATH. Arguments go to `uv sync`.
python_environment() {
  need_uv
  uv sync --quiet --locked "$@"
  PATH=$ROOT/.venv/bin:$PATH
}

need_micromamba() {
  command -v micromamba >/dev/null && return
  echo "$1 from conda-forge. Install micromamba first: https://mamba.readthedocs.io" >&2
  exit 2
}
