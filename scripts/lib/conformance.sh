# Sourced after setup.sh. Installs the applications that tests/conformance operates.

set_up_conformance() {
  system_packages xterm libegl1 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libxkbcommon-x11-0
  command -v chromium >/dev/null || system_packages chromium
  command -v firefox-esr >/dev/null || command -v firefox >/dev/null || system_packages firefox-esr
  command -v npm >/dev/null || system_packages npm

  local gtk=$CACHE/conformance/gtk packages="gtk3=3.24.52 gtk4=4.22.4 pygobject=3.58.1 python=3.12"
  if [ "$(cat "$gtk/packages" 2>/dev/null)" != "$packages" ]; then
    need_micromamba "GTK 3 and GTK 4 come"
    micromamba create --quiet --yes --prefix "$gtk" --channel conda-forge $packages >/dev/null
    echo "$packages" >"$gtk/packages"
  fi

  (
    cd tests/conformance/subjects/web
    [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --silent --no-audit --no-fund
    npx esbuild mui.jsx react_select.jsx ag_grid.js django_admin.js --bundle --minify --format=esm \
      --jsx=automatic --outdir=dist --log-level=error
  )
}
