# Sourced by the scripts that need Windows Python. Wine's own gaps are bridged here and in
# wine_site.py, never in the product.

source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

export WINEPREFIX=$CACHE/wine/prefix WINEDEBUG=-all
# numpy needs the real C runtime, which conda's Python brings. With the mount manager, each look at
# a file takes a millisecond. The rest would open dialogs.
export WINEDLLOVERRIDES="ucrtbase=n,b;mountmgr.sys=d;winedbg.exe=d;mscoree=d;mshtml=d"
export LC_ALL=C.UTF-8

set_up_wine() {
  system_packages "${X11_PACKAGES[@]}" wine wine64 openbox xcompmgr x11-utils binutils-mingw-w64-x86-64 fonts-liberation
  need_uv
  need_micromamba "Windows Python comes"
  mkdir -p "$CACHE/wine"
  exec {lock}>"$CACHE/wine/lock"
  flock "$lock"  # one run at a time, since they would share the prefix's focus and its server
  local system32=$WINEPREFIX/drive_c/windows/system32
  [ -f "$system32/bcryptprimitives.dll" ] && return
  mkdir -p "$WINEPREFIX"
  (unset DISPLAY; wine wineboot -i && wine winecfg -v win10 && wineserver -w) >/dev/null 2>&1
  cp /usr/share/fonts/truetype/liberation*/LiberationSans-Regular.ttf "$WINEPREFIX/drive_c/windows/Fonts/arial.ttf"
  # pydantic imports this one function from a library that older Wine lacks.
  printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$CACHE/wine/forward.def"
  x86_64-w64-mingw32-ld --shared -e 0 -o "$system32/bcryptprimitives.dll" "$CACHE/wine/forward.def"
}

# windows_environment NAME [PYTHON_VERSION PACKAGE...]: by default, this checkout and its locked packages.
windows_environment() {
  local home=$CACHE/wine/$1 version=${2:-$(<.python-version)}
  set -- "${@:3}"
  local site=$home/Lib/site-packages
  if [ ! -f "$home/python.exe" ]; then
    micromamba create --quiet --yes --prefix "$home" --platform win-64 --channel conda-forge python="$version" >/dev/null
    rm -f "$home/DLLs/_wmi.pyd"  # it aborts under Wine
  fi
  local install=(uv pip install --quiet --no-config --target "$site" --python-version "$version"
    --python-platform x86_64-pc-windows-msvc)
  if [ $# -gt 0 ]; then
    "${install[@]}" "$@"
  else
    uv export --quiet --locked --no-emit-project --no-hashes | "${install[@]}" -r -
    "${install[@]}" --no-deps --reinstall --editable .
    sed -i 's|^/|Z:/|' "$site"/*ok_runtime.pth
  fi
  cp scripts/lib/wine_site.py "$site/sitecustomize.py"
}

start_windows_desktop() {
  local number
  exec {announcement}< <(exec Xvfb -screen 0 "${1:-1280x900}x24" -noreset -nolisten tcp -displayfd 1 2>/dev/null)
  XVFB=$!
  read -r number <&"$announcement"
  export DISPLAY=:$number
  openbox >/dev/null 2>&1 &
  # wineserver -k ends the processes of this prefix, which is ours alone.
  trap 'wineserver -k 2>/dev/null || true; wineserver -w; kill "$XVFB"' EXIT
  until xprop -root _NET_SUPPORTING_WM_CHECK | grep -q 'window id'; do sleep 0.1; done
  xcompmgr -a >/dev/null 2>&1 &  # like DWM, it keeps the pixels of covered windows
  wineserver -p
  wine wineboot </dev/null >/dev/null 2>&1  # or Wine's services would hold the first pipe open
}

# Not in UTF-8 mode: users have a code page.
windows_python() {
  local home=$CACHE/wine/$1; shift
  wine "Z:$home/python.exe" "$@" </dev/null 2>&1 | sed -u 's/\r$//'
}

# at_dpi DPI COMMAND...: runs the command on a desktop that is scaled so.
at_dpi() {
  local status=0
  set_dpi "$1"; shift
  "$@" || status=$?
  set_dpi 96
  return $status
}

set_dpi() {
  wine reg add 'HKCU\Control Panel\Desktop' /v LogPixels /t REG_DWORD /d "$1" /f </dev/null >/dev/null 2>&1
  wineserver -k; wineserver -w; wineserver -p
  wine wineboot </dev/null >/dev/null 2>&1
}
